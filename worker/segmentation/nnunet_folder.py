"""What an nnU-Net folder's JSON files say about its training data. Reading them needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AliasChoices, BaseModel, Field

from petpacs.worker.model_json import read_model_json

PLANS_FILE = "plans.json"
DATASET_FILE = "dataset.json"
KIND = "an nnU-Net model"


class _Dataset(BaseModel):
    # Early versions of nnU-Net v2 wrote "modality".
    channel_names: Annotated[
        dict[int, str], Field(validation_alias=AliasChoices("channel_names", "modality"))
    ]
    labels: dict[str, int | list[int]]
    regions_class_order: list[int] | None = None
    case_count: Annotated[int | None, Field(alias="numTraining")] = None


class Intensities(BaseModel):
    """Of one channel, within the training labels."""

    percentile_00_5: float | None = None
    median: float | None = None


class _Plans(BaseModel):
    dataset_name: str = ""
    image_reader_writer: str = ""
    foreground_intensity_properties_per_channel: dict[int, Intensities] = {}


@dataclass(frozen=True)
class TrainingData:
    name: str
    channel_names: tuple[str, ...]
    intensities: tuple[Intensities, ...]
    label_names: dict[int, str]
    """Without the background."""
    case_count: int | None
    orientation: str | None
    """Known only where nnU-Net's reader turned the images. The others take them as stored."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        dataset = read_model_json(folder / DATASET_FILE, _Dataset, KIND)
        plans = read_model_json(folder / PLANS_FILE, _Plans, KIND)
        channels = sorted(dataset.channel_names)
        intensities = plans.foreground_intensity_properties_per_channel
        return cls(
            name=plans.dataset_name,
            channel_names=tuple(dataset.channel_names[index] for index in channels),
            intensities=tuple(intensities.get(index, Intensities()) for index in channels),
            label_names=_label_names(dataset),
            case_count=dataset.case_count,
            orientation="RAS" if plans.image_reader_writer.endswith("WithReorient") else None,
        )

    @property
    def follows_recipe(self) -> bool:
        """That of DEEP-PSMA."""
        channels = [name.casefold() for name in self.channel_names]
        labels = {label: name.casefold() for label, name in self.label_names.items()}
        return channels == ["nonorm", "ct"] and labels == {1: "ttb", 2: "norm"}


def folder_name(folder: Path) -> str:
    """nnU-Net writes to DATASET/TRAINER__PLANS__CONFIGURATION, and only the first is a name."""
    folder = folder.resolve()
    return folder.parent.name if folder.name.count("__") == 2 else folder.name


def _label_names(dataset: _Dataset) -> dict[int, str]:
    values = {
        name: value if isinstance(value, list) else [value]
        for name, value in dataset.labels.items()
        if name not in ("background", "ignore")
    }
    if any(len(value) > 1 for value in values.values()):
        return dict(zip(dataset.regions_class_order or (), values, strict=False))
    return {label: name for name, value in values.items() for label in value}
