"""Every choice that decides what a training run gives."""

from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from petpacs.config.record import Record
from petpacs.worker.subtype.folder import Label
from petpacs.worker.subtype.network import Architecture


class GridPoint(NamedTuple):
    learning_rate: float
    """The backbone's highest."""
    weight_decay: float


class Recipe(Record):
    name: Label = "lymphoma-subtype"
    version: Label = "1"
    architecture: Architecture = Architecture(focus=True)
    pretrained: bool | Path = True
    """From the model hub, not at all, or from this safetensors file."""
    frozen_stages: NonNegativeInt = 0
    """The backbone's stem counts as the first."""
    lesion_guidance: bool = False
    learning_rates: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (3e-5, 1e-4, 3e-4)
    weight_decays: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)] = (0.05,)
    epochs: PositiveInt = 30
    patience: PositiveInt = 8
    batch_size: Annotated[int, Field(ge=4)] = 16
    external_site: str | None = None
    seed: NonNegativeInt = 0
    half: bool = False
    """The weights are stored in 16 bits."""
    shuffle_labels: bool = False
    shuffle_seed: NonNegativeInt = 0

    @property
    def grid(self) -> list[GridPoint]:
        return [GridPoint(*each) for each in product(self.learning_rates, self.weight_decays)]
