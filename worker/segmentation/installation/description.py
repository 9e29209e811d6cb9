"""A manifest for any nnU-Net folder: from what it says, and answers to what it cannot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints

from petpacs.config.analysis import ThresholdRule
from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation.manifest import (
    MANIFEST_NAME,
    NORMAL_UPTAKE,
    USUAL_THRESHOLDS,
    ByRegion,
    Channel,
    Manifest,
    Orientation,
    read_manifest,
    recipe_manifest,
)
from petpacs.worker.segmentation.nnunet_folder import TrainingData, folder_name

_LESION_NAMES = re.compile("tumou?r|lesion|ttb|lymphoma|metasta|cancer|gtv", re.IGNORECASE)
# Most training outlines end at 40 to 50% of a lesion's maximum, well inside a fixed threshold's.
_REFINEMENT = ByRegion(core_share=0.5)


def _words(value: object) -> object:
    return re.findall(r"[^\s,;]+", value.lower()) if isinstance(value, str) else value


_Words = BeforeValidator(_words)
_Capitals = BeforeValidator(lambda text: text.strip().upper())
_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,59}$")]


class Answers(Record):
    """Each takes text as a user types it, and overrides what the folder says."""

    name: _Name | None = None
    version: _Name | None = None
    tracers: Annotated[tuple[Tracer, ...], Field(min_length=1), _Words] | None = None
    channels: Annotated[tuple[Channel, ...], Field(min_length=1), _Words] | None = None
    lesion_labels: Annotated[tuple[PositiveInt, ...], Field(min_length=1), _Words] | None = None
    orientation: Annotated[Orientation, _Capitals] | None = None
    threshold: ThresholdRule | None = None
    trained_on: str | None = None
    licence: str | None = None
    disease: str | None = None
    simulated: bool | None = None


@dataclass(frozen=True)
class Question:
    field: str
    """Of `Answers`."""
    text: str
    suggestion: str | None = None


def open_questions(folder: Path, answers: Answers, mirror_axes: Sequence[int]) -> list[Question]:
    """What neither the folder nor `answers` settles."""
    if (folder / MANIFEST_NAME).exists():
        return []
    data, questions = TrainingData.read(folder), []
    if not _named_tracer(folder, data):
        questions.append(
            Question("tracers", "Which tracers was it trained on: fdg, psma or fdg,psma?")
        )
    if not data.follows_recipe:
        questions.append(_about_channels(data))
        if len(data.label_names) > 1:
            questions.append(_about_labels(data))
        # Training that flips every axis at random leaves a network with no orientation.
        if data.orientation is None and len(mirror_axes) < 3:
            text = (
                "Toward where did columns, rows and slices run in the training files? "
                "From DICOM, SimpleITK writes LPS, and dcm2niix and dicom2nifti write LAS."
            )
            questions.append(Question("orientation", text))
        if "suv_over_threshold" in (answers.channels or ()):
            text = "Which threshold divided the SUV in training: a SUV, or liver?"
            questions.append(Question("threshold", text))
    return [question for question in questions if getattr(answers, question.field) is None]


def describe(folder: Path, answers: Answers) -> Manifest:
    """`answers` leaves no question open."""
    data = TrainingData.read(folder)
    has_manifest = (folder / MANIFEST_NAME).exists()
    if has_manifest or data.follows_recipe:
        known = read_manifest(folder)
    else:
        known = recipe_manifest(folder_name(folder)).model_copy(
            update={
                "thresholds": USUAL_THRESHOLDS,
                "orientation": data.orientation or "LPS",
                "refinement": _REFINEMENT,
                **_label_meanings(data, answers.lesion_labels or list(data.label_names)),
            }
        )
    tracers = answers.tracers or (known.thresholds if has_manifest else _named_tracer(folder, data))
    rules = USUAL_THRESHOLDS | known.thresholds
    content = known.model_dump()
    content["thresholds"] = {tracer: answers.threshold or rules[tracer] for tracer in tracers}
    if data.case_count and not has_manifest:
        content["trained_on"] = f"{data.case_count:,} scans that its folder does not describe"
    if answers.lesion_labels and answers.lesion_labels != known.lesion_labels:
        content |= _label_meanings(data, answers.lesion_labels)
    given = answers.model_dump(exclude={"tracers", "threshold", "lesion_labels"}, exclude_none=True)
    manifest = Manifest.model_validate(content | given)
    if len(manifest.channels) != len(data.channel_names) or set(manifest.channels) == {"ct"}:
        raise ModelError(
            f"The model takes {_numbered(dict(enumerate(data.channel_names)))}, so it needs one "
            f"word for each, with the PET among them, and not {','.join(manifest.channels)}."
        )
    return manifest


def _named_tracer(folder: Path, data: TrainingData) -> list[Tracer]:
    """The one in a name such as Dataset802_FDG_PET. DEEP-PSMA is the name of a data set of both."""
    name = re.sub("deep.?psma", "", f"{data.name} {folder_name(folder)}".lower())
    named = [tracer for tracer in Tracer if tracer in re.findall("[a-z]+", name)]
    return named if len(named) == 1 else []


def _label_meanings(data: TrainingData, lesion_labels: Sequence[int]) -> dict[str, object]:
    if not lesion_labels or not set(lesion_labels) <= set(data.label_names):
        raise ModelError(
            f"The model's labels are {_numbered(data.label_names)}, so the lesions cannot be "
            f"{','.join(map(str, lesion_labels))}."
        )
    first, *others = dict.fromkeys(lesion_labels)
    organs = {
        label: name.replace("_", " ").lower()
        for label, name in data.label_names.items()
        if label not in lesion_labels
    }
    return {
        "lesion_label": first,
        "other_lesion_labels": tuple(others),
        "physiological_labels": {0: NORMAL_UPTAKE, **organs},
    }


def _about_channels(data: TrainingData) -> Question:
    # A channel's name only selects its normalisation, so a PET is often named CT.
    likely = ["ct" if name.casefold() == "ct" else "suv" for name in data.channel_names]
    return Question(
        "channels",
        f"What was in its channels {_numbered(dict(enumerate(data.channel_names)))}? "
        "In order, from suv, suv_over_threshold, log1p_suv and ct.",
        ",".join(likely) if likely.count("suv") == 1 else None,
    )


def _about_labels(data: TrainingData) -> Question:
    likely = [str(label) for label, name in data.label_names.items() if _LESION_NAMES.search(name)]
    return Question(
        "lesion_labels",
        f"Which of its labels {_numbered(data.label_names)} are lesions? "
        "The others count as normal uptake.",
        ",".join(likely) or None,
    )


def _numbered(names: dict[int, str]) -> str:
    return ", ".join(f"{number} {name!r}" for number, name in names.items())
