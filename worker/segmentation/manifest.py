"""What an nnU-Net folder does not say about itself: how to feed it, and what its labels mean."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from petpacs.config.analysis import ThresholdRule
from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.worker.model_json import read_model_json
from petpacs.worker.segmentation.nnunet_folder import KIND, TrainingData, folder_name

MANIFEST_NAME = "petpacs.json"
UNVERSIONED = "unversioned"
NORMAL_UPTAKE = "normal uptake"
"""The name of a label that stands for no one organ."""
USUAL_THRESHOLDS: dict[Tracer, ThresholdRule] = {Tracer.FDG: 4.0, Tracer.PSMA: 3.0}

Channel = Literal["suv", "log1p_suv", "suv_over_threshold", "ct"]
Orientation = Annotated[str, Field(pattern="^[LR][AP][SI]$")]
Text = Annotated[
    str, AfterValidator(lambda text: "".join(c if c.isprintable() else " " for c in text))
]
"""A stranger's words, which reach terminals and logs."""


class ByRegion(Record):
    """Decide for each hill of uptake as a whole, and call it uncertain where the model wavers."""

    kind: Literal["by_region"] = "by_region"
    bladder_label: PositiveInt | None = None
    """Urine is well mixed, so a much fainter hill with this label is something else."""
    smallest_lesion_ml: NonNegativeFloat = 0
    """Anything smaller is uncertain: one speck of noise far from a tumour would set Dmax."""
    small_lesion_ml: NonNegativeFloat = 0
    """Anything smaller is a lesion only if the model is nearly sure of it."""
    core_share: Annotated[float, Field(ge=0, lt=1)] = 0
    """Only voxels from this share of a hill's summit vote: many models outline just the core."""


class ByGrowth(Record):
    """The DEEP-PSMA refinement: grow the predicted lesions within the threshold."""

    kind: Literal["by_growth"] = "by_growth"
    distance_mm: NonNegativeFloat = 7


class Manifest(Record):
    name: Text
    version: Text
    licence: Text
    trained_on: Text
    simulated: bool
    """Trained on simulated scans alone."""
    disease: Text | None = None
    """The only one that it knows, if so."""
    thresholds: dict[Tracer, ThresholdRule]
    """One entry for each tracer that the model knows."""
    channels: tuple[Channel, ...]
    orientation: Orientation = "LPS"
    """Where columns, rows and slices ran in the training arrays."""
    lesion_label: PositiveInt
    other_lesion_labels: tuple[PositiveInt, ...] = ()
    """Such as nodes and metastases, beside a primary tumour."""
    physiological_labels: dict[NonNegativeInt, Text]
    """The organ's name for each label. With 0, what the model calls background is normal too."""
    refinement: Annotated[ByRegion | ByGrowth, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _each_label_has_one_meaning(self) -> Self:
        labels = [*self.lesion_labels, *self.physiological_labels]
        if len(set(labels)) < len(labels):
            raise ValueError("a label is listed twice")
        return self

    @property
    def lesion_labels(self) -> tuple[int, ...]:
        return self.lesion_label, *self.other_lesion_labels

    @property
    def needs_ct(self) -> bool:
        return "ct" in self.channels


def read_manifest(folder: Path) -> Manifest:
    """The folder's own manifest, or else that of the DEEP-PSMA recipe if it follows it."""
    if (folder / MANIFEST_NAME).exists():
        return read_model_json(folder / MANIFEST_NAME, Manifest, KIND)
    data = TrainingData.read(folder)
    if not data.follows_recipe:
        raise ModelError(
            f"{folder} does not follow the DEEP-PSMA recipe, so its input scaling and labels are "
            f"unknown. Install it with `petpacs models add`, which asks for them."
        )
    manifest = recipe_manifest(folder_name(folder))
    return manifest.model_copy(update={"orientation": data.orientation or manifest.orientation})


def recipe_manifest(name: str) -> Manifest:
    """That of the DEEP-PSMA recipe, for either tracer."""
    return Manifest(
        name=name,
        version=UNVERSIONED,
        licence="not stated",
        trained_on="data that the model folder does not describe",
        simulated=False,
        thresholds={Tracer.FDG: "liver", Tracer.PSMA: 3.0},
        channels=("suv_over_threshold", "ct"),
        lesion_label=1,
        physiological_labels={2: NORMAL_UPTAKE},
        refinement=ByGrowth(),
    )
