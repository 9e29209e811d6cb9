"""A scan to try a model on, and what the trial found."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from petpacs.config.progress import silent
from petpacs.worker.images.volume import Volume
from petpacs.worker.segmentation.models import Model
from petpacs.worker.segmentation.refinement import Indices


@dataclass(frozen=True)
class Case:
    suv: Volume[np.float32]
    ct_hu: Volume[np.float32] | None
    """On the PET's grid."""
    threshold_suv: float
    labels: NDArray[np.uint8]
    """The true `Label` of each voxel, or the best that is known of it."""

    @cached_property
    def hot(self) -> Indices:
        return np.argwhere(self.suv.voxels >= self.threshold_suv)

    def probabilities(self, model: Model) -> NDArray[np.float32]:
        """Of the hot voxels. Mirrored views would hide a flipped axis."""
        predicted = model.predict(
            self.suv, self.ct_hu, threshold_suv=self.threshold_suv, mirror=False, progress=silent
        )
        return predicted(self.hot)


class Verdict(StrEnum):
    PASSED = "ok"
    DOUBTFUL = "warning"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Remark:
    verdict: Verdict
    text: str
