"""A subtype model on disk: its card, its weights and their checksum. No file can run code."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, ValidationError, field_validator
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from scipy.special import expit
from torch import nn

from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.dicom_sr.subtype.steps import Band, Step, Validation
from petpacs.worker.model_json import read_model_json
from petpacs.worker.subtype.clinical import Normalisation
from petpacs.worker.subtype.network import Architecture, SubtypeNetwork

CARD_FILE = "subtype.json"
WEIGHTS_FILE = "weights.safetensors"
CHECKSUM_FILE = "weights.sha256"
MODEL_FILES = (CARD_FILE, WEIGHTS_FILE, CHECKSUM_FILE)

Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$")]
"""Safe as part of a folder's name."""


class Calibration(Record):
    """Platt scaling."""

    slope: float = 1
    intercept: float = 0

    def probability(self, logits: ArrayLike) -> NDArray[np.float64]:
        """Of the step's positive subtype."""
        return np.asarray(expit(self.slope * np.asarray(logits, np.float64) + self.intercept))


class StepCard(Record):
    calibration: Calibration
    indeterminate: Band
    validation: tuple[Validation, ...]
    """The internal test, then the external one, as far as there were any."""


class ModelCard(Record):
    name: Label
    version: Label
    trained_on: str
    """Ends the sentence "It was trained on ...", such as "480 patients from 5 sites"."""
    simulated: bool
    """Some training patients were simulated, so the model runs only on the simulator's."""
    architecture: Architecture
    normalisation: Normalisation
    steps: dict[Step, StepCard]

    @field_validator("steps")
    @classmethod
    def _has_both(cls, steps: dict[Step, StepCard]) -> dict[Step, StepCard]:
        if set(steps) != set(Step):
            raise ValueError(f"the steps must be {' and '.join(Step)}")
        return steps


@dataclass(frozen=True)
class SubtypeModel:
    card: ModelCard
    networks: Mapping[Step, SubtypeNetwork]
    """In `eval` mode."""
    fingerprint: str
    """A hash of the weights and the card."""


def write_model(folder: Path, card: ModelCard, networks: Mapping[Step, SubtypeNetwork]) -> None:
    """Weights keep their precision: `half()` halves the file, and is read back as float32."""
    tensors = nn.ModuleDict({step.value: networks[step] for step in Step}).state_dict()
    folder.mkdir(parents=True, exist_ok=True)
    weights = folder / WEIGHTS_FILE
    stored = {name: tensor.cpu().clone().contiguous() for name, tensor in tensors.items()}
    save_file(stored, weights, metadata={CARD_FILE: card.model_dump_json()})
    (folder / CHECKSUM_FILE).write_text(f"{_sha256(weights)}  {WEIGHTS_FILE}\n")
    card.save(folder / CARD_FILE)
    # safetensors makes its file private, but the worker's user must be able to install it.
    shutil.copymode(folder / CARD_FILE, weights)


def read_card(folder: Path) -> ModelCard:
    return read_model_json(folder / CARD_FILE, ModelCard, "a subtype model")


def check_weights(folder: Path) -> str:
    """Their SHA-256, if they and the card are as they were written."""
    try:
        sha256 = _sha256(folder / WEIGHTS_FILE)
        recorded = (folder / CHECKSUM_FILE).read_bytes()
    except OSError as error:
        raise ModelError(f"{error.filename} cannot be read: {error.strerror}.") from error
    if not recorded.startswith(sha256.encode()):
        raise ModelError(f"{folder / WEIGHTS_FILE} is damaged: it does not match {CHECKSUM_FILE}.")
    _check_card(folder)
    return sha256


def _check_card(folder: Path) -> None:
    """Against the copy in the weights, so that no edit can pass a simulated model off as real."""
    weights, card = folder / WEIGHTS_FILE, read_card(folder)
    try:
        with safe_open(weights, "pt") as file:
            copy = (file.metadata() or {}).get(CARD_FILE)
        # The first release stored no copy.
        original = ModelCard.model_validate_json(copy) if copy else card
    except (SafetensorError, ValidationError) as error:
        raise ModelError(f"{weights} is not the safetensors file of a subtype model.") from error
    fixed = (key for key in ModelCard.model_fields if key not in ("name", "version"))
    if changed := [key for key in fixed if getattr(card, key) != getattr(original, key)]:
        raise ModelError(
            f"{folder / CARD_FILE} was changed after training, in {', '.join(changed)}. "
            "Only its name and version may be."
        )


def read_model(folder: Path) -> SubtypeModel:
    """On the CPU, in float32."""
    card = read_card(folder)
    sha256 = check_weights(folder)
    weights = folder / WEIGHTS_FILE
    tensors = load_file(weights)
    try:
        networks = {step: SubtypeNetwork(card.architecture).eval() for step in Step}
        nn.ModuleDict({step.value: networks[step] for step in Step}).load_state_dict(tensors)
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{weights} does not fit the architecture in {CARD_FILE}.") from error
    # Without the defaults of fields that came later, so that an upgrade keeps the fingerprint.
    stated = card.model_dump_json(exclude_unset=True)
    return SubtypeModel(card, networks, hashlib.sha256((sha256 + stated).encode()).hexdigest())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
