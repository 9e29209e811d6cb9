"""PET and CT from NIfTI files, which state no unit: their values are checked instead."""

from pathlib import Path

import numpy as np

from petpacs.config.errors import RefusedError
from petpacs.worker.images.ct import AIR_HU
from petpacs.worker.images.nifti import read_nifti
from petpacs.worker.images.resample import resample
from petpacs.worker.images.suv.plausibility import is_too_hot
from petpacs.worker.images.volume import Grid, Volume

_LOWEST_SUV = -20
_FAT_HU = -50


def read_suv_nifti(path: Path) -> Volume[np.float32]:
    suv = read_nifti(path)
    lowest, highest = suv.voxels.min(), suv.voxels.max()
    if is_too_hot(suv.voxels) or lowest < _LOWEST_SUV or highest <= 0:
        raise RefusedError(
            f"{path} is not in SUV: its values run from {lowest:.4g} to {highest:.4g}.",
            "Convert the PET with `petpacs suv`.",
        )
    return suv


def read_ct_nifti(path: Path, onto: Grid) -> Volume[np.float32]:
    ct = read_nifti(path)
    if (lowest := ct.voxels.min()) > _FAT_HU:
        raise RefusedError(
            f"{path} is not a CT in HU: its lowest value is {lowest:.4g}.", "Give the CT in HU."
        )
    hu = resample(ct, onto, fill=AIR_HU)
    if hu.voxels.max() <= _FAT_HU:
        raise RefusedError(f"{path} shows no tissue where the PET is.", "Give this PET's own CT.")
    return hu
