"""The classifier's two questions, and how well a model answers them."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from petpacs.config.record import Record

Probability = Annotated[float, Field(ge=0, le=1)]


class Subtype(StrEnum):
    HODGKIN = "hodgkin"
    NON_HODGKIN = "non_hodgkin"
    DLBCL = "dlbcl"
    FOLLICULAR = "follicular"


class Step(StrEnum):
    """In the order in which they run. A high score speaks for the first of a step's subtypes."""

    HODGKIN_OR_NOT = "hodgkin_or_not"
    DLBCL_OR_FOLLICULAR = "dlbcl_or_follicular"

    @property
    def positive(self) -> Subtype:
        return Subtype.HODGKIN if self is Step.HODGKIN_OR_NOT else Subtype.DLBCL

    @property
    def negative(self) -> Subtype:
        return Subtype.NON_HODGKIN if self is Step.HODGKIN_OR_NOT else Subtype.FOLLICULAR


class Band(Record):
    """The probabilities of a step's positive subtype that give no answer, both ends included."""

    low: Probability
    high: Probability

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self

    def answer(self, step: Step, probability: float) -> Subtype | None:
        if probability < self.low:
            return step.negative
        return step.positive if probability > self.high else None

    def leaning(self, step: Step, probability: float) -> Subtype:
        """The answer, or else the one that the probability is nearer to."""
        return step.positive if probability >= (self.low + self.high) / 2 else step.negative


class Estimate(Record):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Validation(Record):
    """One step's results on patients that it was not trained on."""

    cohort: str
    """A few words, such as "internal test" or "external test"."""
    patient_count: PositiveInt
    auc: Estimate
    sensitivity: Estimate
    """For the step's positive subtype, at a probability of 0.5 and with no indeterminate band."""
    specificity: Estimate
