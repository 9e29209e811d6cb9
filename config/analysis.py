"""The settings that can change a result. Each job carries its own copy."""

from typing import Literal

from pydantic import PositiveFloat

from petpacs.config.record import Record
from petpacs.config.tracer import Tracer

AUTOMATIC = "auto"
STARTER = "starter"
DEMO_SUBTYPE_MODEL = "demo"

ThresholdRule = PositiveFloat | Literal["liver"]
"""A fixed SUV, or the liver's mean plus two standard deviations."""


class TracerSettings(Record):
    model: str = AUTOMATIC
    """`auto`, `starter`, an installed model's `name` or `name@version`, or a worker's folder."""
    threshold: ThresholdRule | None = None
    """Overrides the rule that the model declares."""


class AnalysisSettings(Record):
    fdg: TracerSettings = TracerSettings()
    psma: TracerSettings = TracerSettings()
    mirror: bool = True
    """Average over the mirrored views that the model was trained on."""
    subtype_model: str | None = None
    """An installed model's `name` or `name@version`, a folder, or `demo`. Else the newest."""

    def for_tracer(self, tracer: Tracer) -> TracerSettings:
        return self.fdg if tracer is Tracer.FDG else self.psma
