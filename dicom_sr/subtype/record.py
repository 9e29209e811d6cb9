"""What the findings say of the lymphoma subtype."""

from typing import Literal

from petpacs.config.clinical.values import ClinicalContext, Variable
from petpacs.config.record import Record
from petpacs.dicom_sr.subtype.steps import Band, Probability, Step, Subtype, Validation


class StepResult(Record):
    step: Step
    probability: Probability
    """Calibrated, of the step's positive subtype. The second step's holds only among its two."""
    indeterminate: Band
    answer: Subtype | None
    """None where the probability is in the indeterminate band."""
    validation: tuple[Validation, ...]

    @property
    def leaning(self) -> Subtype:
        return self.indeterminate.leaning(self.step, self.probability)


class SubtypeAssessed(Record):
    status: Literal["assessed"] = "assessed"
    reason: None = None
    steps: tuple[StepResult, ...]
    """The second is there only if the first answered non-Hodgkin."""
    simulated: bool
    """The model was trained and validated on simulated patients."""
    maker: str
    maker_in_training: bool
    clinical: ClinicalContext
    """With only the values that the model used."""
    missing: tuple[Variable, ...]
    """The model would have used these."""
    cautions: tuple[str, ...]


class SubtypeNotAssessed(Record):
    status: Literal["not_assessed"] = "not_assessed"
    reason: str
    remedy: str | None = None
    """How to get an assessment, if there is a way."""
    problems: tuple[str, ...] = ()
    """Those of the clinical record, where they may be the cause."""
