"""Compares the engine with nnU-Net's own predictor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.checking.case import Case, Remark, Verdict
from petpacs.worker.segmentation.models import Model
from petpacs.worker.segmentation.result import Label

_LARGEST_MEAN_DIFFERENCE = 0.05
"""Of probabilities. Reduced precision accounts for a tenth of this."""
_LEAST_SHARE = 0.95


def on_one_tile(ours: Model, stock: Model, case: Case) -> Remark:
    """Both see the same voxels here, so only a fault of the engine can part them."""
    plan = ours.engine.plan
    # With a little room, because resampling rounds the size.
    crop = _around_summit(case, 0.9 * min(np.multiply(plan.tile_shape, plan.spacing_mm)))
    difference = abs(crop.probabilities(ours) - crop.probabilities(stock)).max(axis=1).mean()
    text = f"On one tile, its probabilities are a mean {difference:.3f} from nnU-Net's predictor's."
    if difference > _LARGEST_MEAN_DIFFERENCE:
        return Remark(Verdict.FAILED, f"petpacs does not run this model as nnU-Net does. {text}")
    return Remark(Verdict.PASSED, text)


@dataclass
class WholeScans:
    """Tiles are placed otherwise than nnU-Net's, so some voxels are expected to differ."""

    lesion_label: int
    voxel_count: int = 0
    ours_count: int = 0
    stock_count: int = 0
    shared_count: int = 0

    def add(self, ours: NDArray[np.float32], stock: NDArray[np.float32]) -> None:
        first, second = (found.argmax(axis=1) == self.lesion_label for found in (ours, stock))
        self.voxel_count += len(first)
        self.ours_count += int(first.sum())
        self.stock_count += int(second.sum())
        self.shared_count += int((first & second).sum())

    def remark(self) -> Remark:
        either_count = self.ours_count + self.stock_count
        share = 1 - (either_count - 2 * self.shared_count) / self.voxel_count
        dice = 2 * self.shared_count / either_count if either_count else 1
        return Remark(
            Verdict.PASSED if share >= _LEAST_SHARE else Verdict.DOUBTFUL,
            f"On whole scans, it agrees with nnU-Net's predictor on {share:.1%} of the uptake, "
            f"and their lesions have a Dice of {dice:.2f}.",
        )


def _around_summit(case: Case, side_mm: float) -> Case:
    """A cube around the hottest lesion, or the hottest uptake if there is none."""
    grid = case.suv.grid
    in_lesion = case.labels[*case.hot.T] == Label.LESION
    summit = case.hot[np.lexsort((case.suv.voxels[*case.hot.T], in_lesion))[-1]]
    sides = np.maximum(side_mm // grid.spacing_mm, 1).astype(int)
    first = np.maximum(summit - sides // 2, 0)
    window = tuple(map(slice, first, first + sides))
    suv = case.suv.voxels[window]
    cube = Grid(suv.shape, grid.to_patient(first), grid.steps_mm)
    ct_hu = None if case.ct_hu is None else Volume(case.ct_hu.voxels[window], cube)
    return Case(Volume(suv, cube), ct_hu, case.threshold_suv, case.labels[window])
