"""What the user chooses for a training run."""

from petpacs.config.analysis import ThresholdRule
from petpacs.config.record import Record
from petpacs.training.segmenter.preset import Preset


class Recipe(Record):
    """All that must stay the same when a run is resumed."""

    name: str
    """The tracer is appended to it."""
    version: str | None
    licence: str | None
    preset: Preset
    folds: int
    """1 trains a single network on every case."""
    epochs: int
    steps_per_epoch: int
    voxel_mm: float | None
    """None leaves it to nnU-Net's planner, or to the model that is fine-tuned."""
    ct: bool
    threshold: ThresholdRule | None
    clip_masks: bool
    fine_tune: str | None
    """The fingerprint of the model that training starts from."""
    seed: int
