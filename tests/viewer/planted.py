"""The foci in the viewer's patient, on a lattice of 8 mm. A flip of any axis would move each."""

from itertools import product
from typing import NamedTuple

import numpy as np

from petpacs.worker.segmentation.result import Label


class Focus(NamedTuple):
    name: str
    label: Label
    centre_mm: tuple
    radii_mm: tuple
    hottest_mm: tuple
    suv_max: float

    def voxels_mm(self):
        offsets_mm = np.array(list(product(range(-40, 41, 8), repeat=3)))
        inside = np.linalg.norm(offsets_mm / self.radii_mm, axis=1) <= 1
        return offsets_mm[inside] + self.centre_mm


FOCI = (
    Focus("Lesion 1", Label.LESION, (72, -32, 24), (27, 19, 13), (80, -40, 24), 14),
    Focus("Lesion 2", Label.LESION, (-48, 40, -32), (11, 19, 11), (-48, 48, -32), 11),
    Focus("Uncertain uptake 3", Label.UNCERTAIN, (16, 56, 40), (9, 9, 9), (16, 56, 48), 8),
)
