"""What is to be analysed: the output of series selection, and the input of a worker."""

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.clinical.values import ClinicalContext
from petpacs.config.output import EarlierResult, OutputSettings
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer


class ChosenSeries(Record):
    series_uid: str
    description: str
    image_keys: tuple[str, ...]
    """One per file: its content hash in the gateway, its path in `analyze`."""
    slice_count: int | None = None
    """None in a job that was stored without it."""


class SkippedSeries(Record):
    series_uid: str
    description: str
    reason: str


class Examination(Record):
    """One PET series, the CT that belongs to it, and how they were chosen."""

    study_uid: str
    tracer: Tracer
    tracer_source: str
    pet: ChosenSeries
    ct: ChosenSeries | None = None
    skipped: tuple[SkippedSeries, ...] = ()
    warnings: tuple[str, ...] = ()


class Job(Record):
    id: str
    """Unique in the world, because the UIDs of the results are derived from it."""
    examination: Examination
    settings: AnalysisSettings
    clinical: ClinicalContext = ClinicalContext()
    output: OutputSettings = OutputSettings()
    supersedes: tuple[EarlierResult, ...] = ()
