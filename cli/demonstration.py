"""The demo plays scanner and PACS, on loopback, around the same service that `serve` runs."""

import csv
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from pydicom import Dataset, dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import SecondaryCaptureImageStorage
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from petpacs.cli.service import running_service
from petpacs.cli.terminal import console, progress_bar, show_findings
from petpacs.config.analysis import DEMO_SUBTYPE_MODEL
from petpacs.config.clinical.columns import DATE, PATIENT_ID
from petpacs.config.clinical.values import Variable
from petpacs.config.errors import PetpacsError
from petpacs.config.logs import configure_logging
from petpacs.config.output import DEFAULT_OUTPUT
from petpacs.config.peers import DicomAddress
from petpacs.config.progress import Progress
from petpacs.config.protocol import FINDINGS_FILE
from petpacs.config.settings import LOOPBACK, Settings
from petpacs.config.tracer import Tracer
from petpacs.plugin.archives.archive import ArchiveError, Parcel
from petpacs.plugin.archives.dimse import DimseArchive
from petpacs.plugin.gateway import Gateway
from petpacs.plugin.jobs.reports import JobReport
from petpacs.training.simulator.dicom import write_dicom
from petpacs.training.simulator.lymphoma import simulate_lymphoma
from petpacs.training.simulator.makers import Maker
from petpacs.training.simulator.patient import simulate
from petpacs.training.subtype.diagnosis import Diagnosis

# No model was trained on this patient, who was picked because both steps give an answer.
_LYMPHOMA_SEED, _DIAGNOSIS = 9004, Diagnosis.DLBCL
_PSMA_SEED = 11
_CALLED_AE_TITLES = {Tracer.FDG: "PRETREATMENT", Tracer.PSMA: "PETPACS"}
_CLINICAL_FILE = "clinical.csv"
_PATIENCE_SECONDS = 600


def demonstrate(out: Path) -> None:
    configure_logging("warning")
    folders: dict[str, Path] = {}
    table = out.absolute() / _CLINICAL_FILE
    table.parent.mkdir(parents=True, exist_ok=True)
    _write_table(table, {})
    with (
        TemporaryDirectory(prefix="petpacs-demo-") as scratch,
        _receiving_pacs(folders) as pacs,
        running_service(_settings(Path(scratch), pacs, table)) as gateway,
        progress_bar() as progress,
    ):
        for tracer, paths in _scans(Path(scratch), table, progress):
            study_uid = dcmread(paths[0]).StudyInstanceUID
            folders[study_uid] = out.absolute() / tracer
            folders[study_uid].mkdir(parents=True, exist_ok=True)
            _send(paths, gateway, tracer, progress)
        reports = {uid: _finished(gateway, uid, progress) for uid in folders}

    for study_uid, report in reports.items():
        if report.findings is None:
            raise PetpacsError(f"A simulated patient's job is {report.state}: {report.refusal}")
        report.findings.save(folders[study_uid] / FINDINGS_FILE)
        show_findings(report.findings)
        console().print()
    console().print(
        f"The patients are simulated, the first with {_DIAGNOSIS} and the values in {table}\n"
        "The PACS received a SEG, two SRs, a rotating MIP and these pictures:"
    )
    for folder in folders.values():
        for picture in sorted(folder.glob("*.png"), reverse=True):
            console().print(f"  {picture}")


def _scans(scratch: Path, table: Path, progress: Progress) -> Iterator[tuple[Tracer, list[Path]]]:
    """Each patient's files. The lymphoma patient's blood tests go into the table."""
    progress("Simulating a lymphoma patient", 0, 1)
    patient = simulate_lymphoma(_LYMPHOMA_SEED, _DIAGNOSIS)
    paths = write_dicom(patient.scan, scratch / Tracer.FDG, patient.hospital.maker)
    _write_table(table, _row(dcmread(paths[0]), patient.values))
    yield Tracer.FDG, paths

    progress("Simulating a prostate cancer patient", 0, 1)
    scan = simulate(_PSMA_SEED, Tracer.PSMA, lesion_count=9)
    yield Tracer.PSMA, write_dicom(scan, scratch / Tracer.PSMA, Maker.SIEMENS)


def _row(image: Dataset, values: Mapping[Variable, float]) -> dict[str, object]:
    """Without the age, which the images give."""
    tested_on = date.fromisoformat(image.StudyDate) - timedelta(days=3)
    cells = {name.value: f"{value:g}" for name, value in values.items() if name != Variable.AGE}
    return {PATIENT_ID: image.PatientID, DATE: tested_on, **cells}


def _write_table(table: Path, row: Mapping[str, object]) -> None:
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([row.keys(), row.values()] if row else [[PATIENT_ID, DATE]])


def _settings(scratch: Path, pacs: DicomAddress, table: Path) -> Settings:
    return Settings.model_validate(
        {
            "data_dir": scratch / "data",
            "log_level": "warning",
            "dicom": {"port": 0},
            "http": {"port": 0},
            "intake": {"quiet_seconds": 1, "incomplete_factor": 60},
            "analysis": {"subtype_model": DEMO_SUBTYPE_MODEL},
            "clinical": {"file": table, "pretreatment_ae_titles": [_CALLED_AE_TITLES[Tracer.FDG]]},
            "destinations": {"pacs": {"address": pacs}},
        }
    )


@contextmanager
def _receiving_pacs(folders: dict[str, Path]) -> Iterator[DicomAddress]:
    """Keeps each object in its study's folder, and each capture as a PNG too."""
    kinds = {series.number: kind for kind, series in DEFAULT_OUTPUT.series.items()}

    def store(event: Event) -> int:
        dataset = event.dataset
        stem = kinds[dataset.SeriesNumber].stem(dataset.InstanceNumber)
        path = folders[dataset.StudyInstanceUID] / f"{stem}.dcm"
        path.write_bytes(event.encoded_dataset())
        if dataset.SOPClassUID == SecondaryCaptureImageStorage:
            Image.fromarray(dcmread(path).pixel_array).save(path.with_suffix(".png"))
        return 0

    entity = AE("DEMO")
    entity.supported_contexts = AllStoragePresentationContexts
    server = entity.start_server((str(LOOPBACK), 0), False, evt_handlers=[(evt.EVT_C_STORE, store)])
    assert server is not None
    try:
        yield DicomAddress(ae_title="DEMO", host=str(LOOPBACK), port=server.server_address[1])
    finally:
        entity.shutdown()


def _send(paths: list[Path], gateway: Gateway, tracer: Tracer, progress: Progress) -> None:
    called = _CALLED_AE_TITLES[tracer]
    listener = DicomAddress(ae_title=called, host=str(LOOPBACK), port=gateway.dicom_port)
    parcels = [Parcel(path, read_file_meta_info(path).MediaStorageSOPClassUID) for path in paths]
    archive = DimseArchive(
        listener, None, own_ae_title="SCANNER", timeout_seconds=_PATIENCE_SECONDS
    )
    try:
        for done, parcel in enumerate(parcels, start=1):
            archive.store(parcel)
            progress(f"Sending the {tracer.upper()} PET/CT", done, len(parcels))
    except ArchiveError as problem:
        raise PetpacsError(f"The listener did not take an image: {problem}.") from None
    finally:
        archive.rest()


def _finished(gateway: Gateway, study_uid: str, progress: Progress) -> JobReport:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        report = next((r for r in gateway.reports.latest() if r.study_uid == study_uid), None)
        if report and report.finished:
            return report
        progress((report and report.stage) or "Waiting for the worker", 0, 1)
        time.sleep(0.1)
    raise PetpacsError(f"No result came within {_PATIENCE_SECONDS} seconds.")
