"""The two sizes of training."""

from dataclasses import dataclass
from enum import StrEnum


class Preset(StrEnum):
    FULL = "full"
    """nnU-Net's own defaults, as in the challenge's baseline."""
    SMALL = "small"
    """A narrow network on coarse voxels, with a short schedule that suits a CPU."""


@dataclass(frozen=True)
class Defaults:
    folds: int
    epochs: int
    steps_per_epoch: int
    voxel_mm: float | None


DEFAULTS = {
    Preset.FULL: Defaults(folds=5, epochs=1000, steps_per_epoch=250, voxel_mm=None),
    Preset.SMALL: Defaults(folds=1, epochs=30, steps_per_epoch=50, voxel_mm=6),
}
