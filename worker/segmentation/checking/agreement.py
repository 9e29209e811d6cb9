"""Compares the engine with nnU-Net's own predictor."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from petpacs.config.errors import ModelError
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.checking.case import Case, Remark, Verdict
from petpacs.worker.segmentation.models import Model
from petpacs.worker.segmentation.result import Label

_LARGEST_MEAN_DIFFERENCE = 0.05
"""Of probabilities. Reduced precision accounts for a tenth of this."""
_LEAST_SHARE = 0.95


class Comparison:
    """On one tile both see the same voxels, so only a fault of the engine can part them.

    On whole scans, tiles are placed otherwise than nnU-Net's, so some voxels will differ.
    """

    def __init__(self, ours: Model, stock: Model, *, whole_scans: bool) -> None:
        self._ours, self._stock, self._whole_scans = ours, stock, whole_scans
        self._tile_difference: float | None = None
        self._counts = np.zeros((2, 2), int)
        """Of hot voxels, by whether we call them lesion, and whether nnU-Net does."""
        self._fault: ModelError | None = None

    def add(self, case: Case, probabilities: NDArray[np.float32]) -> None:
        """`probabilities` are ours."""
        try:
            if self._tile_difference is None:
                self._tile_difference = self._on_one_tile(case)
            if self._whole_scans:
                both = np.stack([probabilities, case.probabilities(self._stock)]).argmax(axis=2)
                np.add.at(self._counts, tuple((both == self._ours.manifest.lesion_label) * 1), 1)
        except ModelError as error:
            self._fault = error

    def remarks(self) -> Iterator[Remark]:
        if self._fault:
            yield Remark(Verdict.DOUBTFUL, f"{self._fault} So the two cannot be compared.")
        if (difference := self._tile_difference) is not None:
            text = (
                f"On one tile, its probabilities are within a mean {difference:.3f} of nnU-Net's."
            )
            if difference > _LARGEST_MEAN_DIFFERENCE:
                yield Remark(Verdict.FAILED, f"petpacs does not run it as nnU-Net does. {text}")
            else:
                yield Remark(Verdict.PASSED, text)
        if self._counts.any():
            share = self._counts.trace() / self._counts.sum()
            either = self._counts[1].sum() + self._counts[:, 1].sum()
            dice = 2 * self._counts[1, 1] / either if either else 1
            yield Remark(
                Verdict.PASSED if share >= _LEAST_SHARE else Verdict.DOUBTFUL,
                f"On whole scans, it agrees with nnU-Net's predictor on {share:.1%} of the uptake, "
                f"and their lesions have a Dice of {dice:.2f}.",
            )

    def _on_one_tile(self, case: Case) -> float:
        plan = self._ours.engine.plan
        # With a little room, because resampling rounds the size.
        crop = _around_summit(case, 0.9 * min(np.multiply(plan.tile_shape, plan.spacing_mm)))
        differences = abs(crop.probabilities(self._ours) - crop.probabilities(self._stock))
        return float(differences.max(axis=1).mean())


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
