"""Finds the cases in a folder that has one subfolder for each patient."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from petpacs.config.errors import RefusedError
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases import dicom, layout
from petpacs.training.segmenter.cases.case import Source

MAX_PATIENTS = 20_000

LAYOUT = (
    "Give a folder with one subfolder for each patient, which holds DICOM or "
    "FDG/PET.nii.gz, CT.nii.gz and TTB.nii.gz, or the same under PSMA/."
)


def patient_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise RefusedError(f"There is no folder {root}.", LAYOUT)
    patients = _subfolders(root)
    if len(patients) > MAX_PATIENTS:
        raise RefusedError(
            f"{root} has {len(patients):,} subfolders.", f"Give {MAX_PATIENTS:,} patients at most."
        )
    if not patients or any(map(_tracer_of, patients)):
        raise RefusedError(f"{root} has no folders of patients.", LAYOUT)
    return patients


def case_folders(patient: Path) -> list[Path]:
    """Those named after a tracer, perhaps within a visit's. If none is, the patient's own."""
    inner = _subfolders(patient)
    visits = [folder for folder in inner if not _tracer_of(folder)]
    found = filter(_tracer_of, [*inner, *(each for visit in visits for each in _subfolders(visit))])
    return sorted(found) or [patient]


def sources_in(
    folder: Path,
    tracers: Collection[Tracer],
    find_studies: dicom.FindStudies,
    structures: Sequence[str],
) -> Iterator[Source]:
    stated = _tracer_of(folder)
    if stated and stated not in tracers:
        return
    if layout.has_nifti(folder):
        if stated is None:
            raise RefusedError("Its tracer is unknown.", "Move its files into FDG/ or PSMA/.")
        yield Source(folder, stated, partial(layout.read_images, folder))
        return
    studies = find_studies(folder, stated)
    if not studies:
        raise RefusedError("It holds neither a PET.nii.gz nor a PET in DICOM.", "Add the PET.")
    if len(studies) > 1 and (
        layout.read_threshold(folder) or (folder / dicom.NO_LESIONS_FILE).exists()
    ):
        raise RefusedError(
            f"It holds {len(studies)} PET studies, so which one its "
            f"{layout.THRESHOLD_FILE} or {dicom.NO_LESIONS_FILE} is for is unknown.",
            "Give each study a folder VISIT/FDG/ or VISIT/PSMA/.",
        )
    for number, study in enumerate(studies, start=1):
        if (tracer := study.examination.tracer) in tracers:
            read = partial(dicom.read_images, folder, study, structures)
            yield Source(folder, tracer, read, f" (study {number})" * (len(studies) > 1))


def _tracer_of(folder: Path) -> Tracer | None:
    return next((tracer for tracer in Tracer if tracer == folder.name.casefold()), None)


def _subfolders(folder: Path) -> list[Path]:
    """Without those that file managers and archivers leave behind."""
    entries = (each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX")))
    return sorted(filter(Path.is_dir, entries))
