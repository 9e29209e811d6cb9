"""A case from DICOM: the PET and CT that a gateway would choose, and a SEG or an RTSTRUCT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import dcmread

from petpacs.config.errors import RefusedError
from petpacs.config.job import Examination
from petpacs.config.selection.attributes import PARSER_ERRORS, quoted, text
from petpacs.config.selection.files import read_dicom
from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases import rtstruct, seg
from petpacs.training.segmenter.cases.case import Images
from petpacs.worker.images.ct import read_ct
from petpacs.worker.images.pet import PetScan, read_pet

MASK_READERS = {"SEG": seg, "RTSTRUCT": rtstruct}
"""By modality."""
NO_LESIONS_FILE = "no-lesions.txt"

_TUMOUR_NAMES = ("ttb", "tumour", "tumor", "lesion", "lesions")
_TUMOUR_PATTERNS = tuple(name + end for name in _TUMOUR_NAMES for end in ("", "[ _0-9]*"))
_NAMES_LISTED = 12


@dataclass(frozen=True)
class Study:
    examination: Examination
    masks: tuple[Path, ...]


FindStudies = Callable[[Path, Tracer | None], list[Study]]
"""Those of a folder, and of the tracer that the folder's name states."""


def read_images(folder: Path, study: Study, patterns: Sequence[str], with_ct: bool) -> Images:
    """`patterns` name the structures that are tumour."""
    examination = study.examination
    if with_ct and examination.ct is None:
        raise RefusedError("It has no CT that fits the PET.", "Add the PET's own CT.")
    stated_free = (folder / NO_LESIONS_FILE).exists()
    if not study.masks and not stated_free:
        raise RefusedError(
            "It has no SEG or RTSTRUCT, other than any unreviewed one that petpacs made.",
            f"Add its mask, or an empty file {NO_LESIONS_FILE} if the scan shows no tumour.",
        )
    pet = read_pet([Path(key) for key in examination.pet.image_keys])
    tumour = _tumour(study.masks, patterns, pet, stated_free=stated_free)
    ct_paths = [Path(key) for key in examination.ct.image_keys] if examination.ct else []
    return Images(
        suv=pet.suv,
        ct_hu=read_ct(ct_paths, onto=pet.suv.grid) if with_ct else None,
        tumour=pet.suv.holding(tumour),
        simulated=text(pet.sources[0], "ManufacturerModelName") == SIMULATOR_MODEL_NAME,
        patient_id=text(pet.sources[0], "PatientID"),
    )


def _tumour(
    paths: Sequence[Path], patterns: Sequence[str], pet: PetScan, *, stated_free: bool
) -> NDArray[np.bool_]:
    files = {path: read_dicom(path).header for path in paths}
    readers = {path: MASK_READERS[text(file, "Modality")] for path, file in files.items()}
    names = {path: readers[path].names(file) for path, file in files.items()}
    every_name = [name for own in names.values() for name in own.values()]
    chosen = {
        path: numbers
        for path, own in names.items()
        if (numbers := [n for n, name in own.items() if _matches(name, patterns)])
    }
    if stated_free and not chosen:
        return np.zeros(pet.suv.grid.shape, bool)
    # Without being told, taking some structures and leaving others would be a guess.
    if not chosen or not (patterns or all(_matches(name, ()) for name in every_name)):
        listed = ", ".join(map(quoted, every_name[:_NAMES_LISTED])) or "none"
        raise RefusedError(
            f"Which of its {len(every_name)} structures are tumour is unknown: {listed}.",
            f"Name them with --structure, or add an empty file {NO_LESIONS_FILE} if none is.",
        )
    if len(chosen) > 1:
        raise RefusedError(
            f"It has tumour masks in {' and '.join(quoted(path.name) for path in chosen)}.",
            "Keep the one that is right.",
        )
    ((path, numbers),) = chosen.items()
    reader, name = readers[path], quoted(path.name)
    pet_frame = text(pet.sources[0], "FrameOfReferenceUID")
    if reader.frames_of_reference(files[path], numbers) != {pet_frame}:
        raise RefusedError(
            f"The mask {name} is not in the PET's frame of reference.",
            "Give a mask that was drawn on this PET or on its CT.",
        )
    try:
        whole = dcmread(path, force=True)
        tumour: NDArray[np.bool_] | None = reader.mask(whole, numbers, pet.suv.grid)
    except (*PARSER_ERRORS, RuntimeError) as error:
        raise RefusedError(f"The mask {name} is damaged.", "Export it again.") from error
    if tumour is None:
        return np.zeros(pet.suv.grid.shape, bool)
    if stated_free:
        raise RefusedError(f"It has both {NO_LESIONS_FILE} and tumour in {name}.", "Keep one.")
    if not tumour.any():
        raise RefusedError(f"The mask {name} covers no voxel of the PET.", "Give this PET's mask.")
    return tumour


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(
        name.casefold() == each.casefold() or fnmatchcase(name.casefold(), each.casefold())
        for each in patterns or _TUMOUR_PATTERNS
    )
