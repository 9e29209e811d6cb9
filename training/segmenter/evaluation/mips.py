"""A case's projections, small enough to keep for every case until the report picks some."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.projection import ANTERIOR, LATERAL, Mip


class Verdict(IntEnum):
    """Where a ray meets several, the highest shows, so that a wrong rim shows as a rim."""

    NONE = 0
    FALSE = 1
    MISSED = 2
    FOUND = 3


@dataclass(frozen=True)
class Projection:
    mip: Mip
    verdicts: Sequence[NDArray[np.uint8]]
    """For each mask, a `Verdict` for each pixel."""


@dataclass(frozen=True)
class CaseMips:
    anterior: Projection
    lateral: Projection


def project(
    suv: Volume[np.float32], truth: NDArray[np.bool_], masks: Sequence[NDArray[np.bool_]]
) -> CaseMips:
    marked = []
    for mask in masks:
        voxels = np.argwhere(mask | truth)
        predicted, true = mask[*voxels.T], truth[*voxels.T]
        verdicts = np.select([~predicted, ~true], [Verdict.MISSED, Verdict.FALSE], Verdict.FOUND)
        marked.append((suv.grid.to_patient(voxels), verdicts))
    everything_mm = np.vstack([positions_mm for positions_mm, _ in marked])
    mips = (Mip.of(suv, view).without_air(everything_mm) for view in (ANTERIOR, LATERAL))
    return CaseMips(
        *(
            Projection(mip, [mip.showing(*each).suv.astype(np.uint8) for each in marked])
            for mip in mips
        )
    )
