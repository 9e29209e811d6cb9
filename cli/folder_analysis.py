"""Joins the gateway's series selection to the worker's pipeline, for a folder of files."""

import hashlib
import uuid
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from petpacs.cli.terminal import console, progress_bar, show_findings
from petpacs.config.clinical.values import ClinicalContext
from petpacs.config.errors import ModelError, RefusedError
from petpacs.config.job import Examination, Job
from petpacs.config.output import ObjectKind
from petpacs.config.protocol import FINDINGS_FILE
from petpacs.config.selection.attributes import printable
from petpacs.config.selection.files import read_dicom
from petpacs.config.settings import Settings
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import Refusal, RefusedResult
from petpacs.plugin.clinical.records import Records
from petpacs.plugin.clinical.request import read_request
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import Entry, RefusedStudy, no_pet_in, select

if TYPE_CHECKING:
    from petpacs.worker.models import Models


def analyse_folder(
    folder: Path, out: Path, tracer: Tracer | None, settings: Settings, *, pretreatment: bool
) -> bool:
    """Whether every examination gave findings. One that is refused does not stop the others."""
    records = Records(settings.clinical)
    records.load_file()
    stated_by = "stated by the user (--pretreatment)" if pretreatment else None
    try:
        with progress_bar() as progress:
            headers = read_folder(folder, progress, warn=console(stderr=True).print)
        if not (entries := select(headers, settings.selection, tracer)):
            raise no_pet_in(folder)
    except RefusedError as error:
        _refuse(error, _emptied(out / "no-examination"))
        return False

    if any(isinstance(entry, Examination) for entry in entries):
        # Before any earlier result is removed, in case a model or the device is mistyped.
        with progress_bar() as progress:
            progress("Loading the models", 0, 1)
            _models(settings.worker.device).segmentation.warm_up(settings.analysis)

    all_done = True
    for entry, name in zip(entries, _folder_names(entries), strict=True):
        out_dir = _emptied(out / name)
        try:
            if isinstance(entry, RefusedStudy):
                raise entry.error
            pet_file = Path(entry.pet.image_keys[0])
            request = read_request(pet_file, settings.clinical, stated_by=stated_by)
            clinical = (
                records.case(request).context if entry.tracer is Tracer.FDG else ClinicalContext()
            )
            _analyse(entry, clinical, out_dir, settings)
        except (RefusedError, ModelError) as error:
            refusal = (
                error
                if isinstance(error, RefusedError)
                else RefusedError(str(error), "Choose another model for this scan.")
            )
            _write_notice(entry, refusal, out_dir, settings)
            _refuse(refusal, out_dir)
            all_done = False
    return all_done


def _analyse(
    examination: Examination, clinical: ClinicalContext, out_dir: Path, settings: Settings
) -> None:
    with progress_bar() as progress:
        from petpacs.worker.pipeline import process

        job = Job(
            id=str(uuid.uuid4()),
            examination=examination,
            settings=settings.analysis,
            clinical=clinical,
            output=settings.output,
        )
        findings = process(job, Path, _models(settings.worker.device), out_dir, progress)
    show_findings(findings)
    source = Path(examination.pet.image_keys[0]).parent
    console().print(f"From {printable(str(source))} to {out_dir}\n")


@cache
def _models(device: str) -> "Models":
    # Importing torch takes seconds, which a refused study need not wait for.
    from petpacs.worker.models import Models

    return Models(device)


def _refuse(error: RefusedError, out_dir: Path) -> None:
    RefusedResult(reason=error.cause, remedy=error.remedy).save(out_dir / FINDINGS_FILE)
    console(stderr=True).print(f"petpacs: refused ({out_dir}): {error}")


def _write_notice(entry: Entry, error: RefusedError, out_dir: Path, settings: Settings) -> None:
    """Whoever sends the folder to a PACS must not leave a refused study looking negative."""
    from petpacs.dicom_sr.refusal import build_refusal

    if isinstance(entry, RefusedStudy) and entry.identity_conflict:
        return
    keys = entry.image_keys if isinstance(entry, RefusedStudy) else entry.pet.image_keys
    with suppress(RefusedError):  # The file has become unreadable, as the refusal will say.
        source = read_dicom(Path(keys[0])).header
        refusal = Refusal(reason=error.cause, remedy=error.remedy)
        notice = build_refusal(str(uuid.uuid4()), refusal, source, settings.output)
        notice.save_as(out_dir / f"{ObjectKind.REFUSAL}.dcm", enforce_file_format=True)


def _folder_names(entries: list[Entry]) -> list[str]:
    """The same on every run, and safe whatever the UIDs hold."""
    seen: Counter[str] = Counter()
    names = []
    for entry in entries:
        name = "study-" + hashlib.sha256(entry.study_uid.encode()).hexdigest()[:10]
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return names


def _emptied(out_dir: Path) -> Path:
    """An earlier run's objects must not stand beside this run's refusal."""
    out_dir.mkdir(parents=True, exist_ok=True)
    (out_dir / FINDINGS_FILE).unlink(missing_ok=True)
    for kind, suffix in product(ObjectKind, ("dcm", "png")):
        for path in (
            *out_dir.glob(f"{kind}.{suffix}"),
            *out_dir.glob(f"{kind}-[0-9][0-9].{suffix}"),
        ):
            path.unlink()
    return out_dir
