"""Clinical values as the network takes them."""

from collections.abc import Mapping, Sequence
from math import log
from statistics import fmean, pstdev
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from petpacs.config.clinical.values import YES_OR_NO, ClinicalValue, Variable
from petpacs.config.record import Record

Values = Mapping[Variable, ClinicalValue]

ENCODED_SHAPE = (len(Variable), 2)
# A network says nothing sound far outside its training.
_FARTHEST_SDS = 5
_LONG_TAILED = {
    Variable.WHITE_CELLS,
    Variable.NEUTROPHILS,
    Variable.LYMPHOCYTES,
    Variable.PLATELETS,
    Variable.NEUTROPHIL_LYMPHOCYTE_RATIO,
    Variable.PLATELET_LYMPHOCYTE_RATIO,
    Variable.LDH,
}


class Scale(Record):
    mean: float
    sd: PositiveFloat
    logarithmic: bool = False
    """They are those of the logarithm, so that a few huge values do not squash all others."""

    @classmethod
    def fit(cls, variable: Variable, known: Sequence[float]) -> Self:
        if variable in YES_OR_NO:
            return cls(mean=0, sd=1)
        plain = cls(mean=0, sd=1, logarithmic=variable in _LONG_TAILED)
        numbers = [plain.standardise(number) for number in known]
        return cls(mean=fmean(numbers), sd=pstdev(numbers), logarithmic=plain.logarithmic)

    def standardise(self, number: float) -> float:
        # The offset is for a ratio that was rounded to zero.
        return ((log(number + 0.01) if self.logarithmic else number) - self.mean) / self.sd


class Normalisation(Record):
    """The training set's statistics. A variable without any is never used."""

    scales: dict[Variable, Scale]

    @classmethod
    def fit(cls, training_patients: Sequence[Values]) -> Self:
        """Leaves out the variables that do not vary, since nothing can be learned from them."""
        scales = {}
        for variable in Variable:
            known = [values[variable].value for values in training_patients if variable in values]
            if len(set(known)) > 1:
                scales[variable] = Scale.fit(variable, known)
        return cls(scales=scales)

    def encode(self, values: Values) -> NDArray[np.float32]:
        """For each `Variable` in order, a row of its standardised value and 1.

        A missing value's row is all zeros, so training hides a value by zeroing its row.
        """
        encoded = np.zeros(ENCODED_SHAPE, np.float32)
        for row, variable in zip(encoded, Variable, strict=True):
            if variable in values and (scale := self.scales.get(variable)):
                row[:] = scale.standardise(values[variable].value), 1
        return encoded.clip(-_FARTHEST_SDS, _FARTHEST_SDS)
