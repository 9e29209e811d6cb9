"""A stand-in for the analysis that does what the PET's Image Comments tell it.

`python -m tests.support.scripted FOLDER serve ...` is the `petpacs` command with it in place.
"""

import functools
import logging
import os
import signal
import sys
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, FileMetaDataset, dcmread, uid

from petpacs.config.errors import ModelError, RefusedError
from tests.support.findings import make_findings
from tests.support.waiting import wait_for

RESULT_CLASSES = {
    "capture.dcm": uid.SecondaryCaptureImageStorage,
    "seg.dcm": uid.SegmentationStorage,
}


class Run(NamedTuple):
    job_id: str
    device: str
    child_pid: int
    worker_pid: int
    images_fetched: int


@dataclass(frozen=True)
class Script:
    folder: Path

    def __call__(self, device, settings):
        return functools.partial(self._analyse, device)

    @property
    def gate(self):
        """While this file exists, each run waits once it is listed."""
        return self.folder / "gate"

    @property
    def runs(self):
        file = self.folder / "runs"
        lines = file.read_text().splitlines() if file.exists() else []
        return [Run(*words[:2], *map(int, words[2:])) for words in map(str.split, lines)]

    def _analyse(self, device, job, locate, out_dir, progress):
        path = locate(job.examination.pet.image_keys[0])
        image = dcmread(path)
        order = image.get("ImageComments")
        if order == "use the CT":
            dcmread(locate(job.examination.ct.image_keys[-1]))
        is_first_run = order == "hang once" and job.id not in [run.job_id for run in self.runs]
        progress("Following the script", 0, 1)
        with (self.folder / "runs").open("a") as runs:
            fetched = len(list(path.parent.iterdir()))
            print(job.id, device, os.getpid(), os.getppid(), fetched, file=runs)
        wait_for(lambda: not self.gate.exists())

        patient = f"{image.PatientName} {image.PatientID}"
        warnings.warn(patient, stacklevel=1)
        logging.getLogger("pydicom").error(patient)
        if order == "refuse":
            raise RefusedError(f"The weight of {patient} is missing.", "Enter it.")
        if order == "crash":
            raise ValueError(patient) from KeyError(patient)
        if order == "lack a model":
            raise ModelError("The model's weights are missing.")
        if order == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "fill the GPU" and device != "cpu":
            import torch

            (out_dir / "half-written.png").touch()
            raise torch.OutOfMemoryError("CUDA out of memory.")
        if order == "hang" or is_first_run:
            threading.Event().wait()
        return write_results(job, out_dir)


def write_results(job, out_dir):
    for name, sop_class in RESULT_CLASSES.items():
        result = Dataset()
        result.SOPClassUID = sop_class
        result.SOPInstanceUID = uid.generate_uid()
        result.StudyInstanceUID = job.examination.study_uid
        result.file_meta = FileMetaDataset()
        result.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        result.save_as(out_dir / name, enforce_file_format=True)
    findings = make_findings()
    (out_dir / "result.json").write_text(findings.model_dump_json())
    return findings


if __name__ == "__main__":
    from petpacs.cli import main, service
    from petpacs.worker.service import crew

    script = Script(Path(sys.argv.pop(1)))
    service.running_service = functools.partial(service.running_service, load=script)
    crew.run_workers = functools.partial(crew.run_workers, load=script)
    main.main()
