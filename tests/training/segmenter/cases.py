"""Small cases on disk, and reading them as the commands do."""

import numpy as np

from petpacs.cli.segmenter_cases import find_studies
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.reader import CaseReader
from petpacs.worker.images.nifti import write_nifti
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.models import Segmenters

GRID = Grid.axial((6, 7, 8), (10, 10, 10))
FIXED = {Tracer.FDG: 4.0, Tracer.PSMA: 3.0}


def write_phantom(folder, seed, description=""):
    """8 mL of tumour, of which 1 mL is cold, and 2 mL of normal uptake."""
    suv = np.random.default_rng(seed).uniform(0.5, 1, GRID.shape).astype(np.float32)
    tumour = np.zeros(GRID.shape, bool)
    tumour[1:3, 1:3, 1:3] = True
    suv[tumour], suv[1, 1, 1], suv[4, 5, 5:7] = 8, 1, 6
    ct_hu = np.zeros(GRID.shape, np.int16)
    ct_hu[:, 0] = -1000
    for name, voxels in {"PET": suv, "CT": ct_hu, "TTB": tumour}.items():
        write_nifti(Volume(voxels, GRID), folder / f"{name}.nii.gz", description)
    return folder


def read_cases(root, rules=FIXED, *, with_ct=True, structures=(), clip_masks=False):
    models = Segmenters("cpu")
    return CaseReader(rules, with_ct, structures, clip_masks, find_studies, models).read(root)
