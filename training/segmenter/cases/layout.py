"""The DEEP-PSMA layout: `PATIENT/TRACER/{PET,CT,TTB}.nii.gz`, and `threshold.json`."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from petpacs.config.errors import RefusedError
from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.training.segmenter.cases.case import Images
from petpacs.worker.images.nifti import read_description, read_nifti
from petpacs.worker.images.nifti_scan import read_ct_nifti, read_suv_nifti
from petpacs.worker.images.volume import Grid, Volume

PET, CT, TUMOUR = "PET", "CT", "TTB"
THRESHOLD_FILE = "threshold.json"


class ThresholdFile(BaseModel):
    suv_threshold: float = Field(gt=0, lt=100)


def read_threshold(folder: Path) -> float | None:
    """The SUV at which the mask was drawn, where the folder states it."""
    if (path := _file(folder, THRESHOLD_FILE)) is None:
        return None
    try:
        return ThresholdFile.model_validate_json(path.read_text("utf-8-sig")).suv_threshold
    except (OSError, UnicodeError, ValidationError) as error:
        raise RefusedError(
            f"Its {THRESHOLD_FILE} does not state a SUV between 0 and 100.",
            'Write it as {"suv_threshold": 3.0}, in UTF-8.',
        ) from error


def has_nifti(folder: Path) -> bool:
    return any(_nifti(folder, stem) for stem in (PET, CT, TUMOUR))


def read_images(folder: Path, with_ct: bool) -> Images:
    paths = {stem: _nifti(folder, stem) for stem in (PET, TUMOUR, *[CT] * with_ct)}
    found = {stem: path for stem, path in paths.items() if path}
    if missing := [f"{stem}.nii.gz" for stem in paths if stem not in found]:
        raise RefusedError(f"It has no {' and no '.join(missing)}.", "Add what is missing.")
    suv = read_suv_nifti(found[PET])
    return Images(
        suv=suv,
        tumour=_read_mask(found[TUMOUR], suv.grid),
        ct_hu=read_ct_nifti(found[CT], onto=suv.grid) if with_ct else None,
        simulated=read_description(found[PET]) == SIMULATOR_MODEL_NAME,
    )


def _read_mask(path: Path, grid: Grid) -> Volume[np.bool_]:
    mask = read_nifti(path).oriented_like(grid)
    # Programs round a grid differently, so less than a tenth of a voxel does not count.
    corners = np.vstack([np.zeros(3), np.diag(grid.shape)])
    shift = abs(grid.to_index(mask.grid.to_patient(corners)) - corners).max()
    if mask.grid.shape != grid.shape or shift > 0.1:
        raise RefusedError(f"Its {path.name} is not on the PET's grid.", "Resample it to the PET.")
    tumour = mask.voxels != 0
    # `petpacs segment` labels normal uptake too, and so do many other programs.
    if len(labels := np.unique(mask.voxels[tumour])) > 1:
        raise RefusedError(
            f"Its {path.name} holds {len(labels)} labels, so which are tumour is unknown.",
            "Give tumour the value 1, and all else 0.",
        )
    return Volume(tumour, grid)


def _nifti(folder: Path, stem: str) -> Path | None:
    return _file(folder, f"{stem}.nii.gz", f"{stem}.nii")


def _file(folder: Path, *names: str) -> Path | None:
    """In any letter case, as on the systems where such folders are often made."""
    wanted = {name.casefold() for name in names}
    found = sorted(path for path in folder.iterdir() if path.name.casefold() in wanted)
    if len(found) > 1:
        raise RefusedError(f"It has both {found[0].name} and {found[1].name}.", "Keep one.")
    return found[0] if found else None
