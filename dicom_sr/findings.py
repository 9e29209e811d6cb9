"""The findings record. Every output is drawn from it, and `result.json` is its serialisation."""

from typing import Literal

from petpacs.config.job import SkippedSeries
from petpacs.config.output import EarlierResult
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.subtype.record import SubtypeAssessed, SubtypeNotAssessed

PointLps = tuple[float, float, float]


class SeriesUsed(Record):
    series_uid: str
    description: str
    slice_count: int


class PetSeriesUsed(SeriesUsed):
    """A value is None where the images lack it and their SUV does not depend on it."""

    manufacturer: str
    weight_kg: float | None
    height_cm: float | None
    dose_mbq: float | None
    uptake_time_min: float | None


class ModelUsed(Record):
    name: str
    version: str
    role: str
    """What it contributed, such as "segmentation" or "liver reference and organ names"."""
    trained_on: str
    fingerprint: str
    """A hash of the weights: it changes on retraining."""


class Region(Record):
    """Uptake at or above the threshold, measured on the PET's own grid."""

    number: int
    """The region's value in the region map, and its number in every output."""
    volume_ml: float
    suv_max: float
    suv_peak: float
    suv_mean: float
    total_uptake_g: float
    """Volume x SUVmean: total lesion glycolysis for FDG, total-lesion PSMA for PSMA."""
    centroid_lps_mm: PointLps
    hottest_lps_mm: PointLps
    slice_number: int
    """The instance number (the frame number in a multi-frame image) of the hottest voxel."""


class Lesion(Region):
    uncertain: bool


class PhysiologicalUptake(Region):
    """All the excluded uptake that is ascribed to one organ."""

    organ: str


class LiverReference(Record):
    suv_mean: float
    suv_sd: float
    centre_lps_mm: PointLps
    diameter_mm: float

    @property
    def threshold_suv(self) -> float:
        """The liver rule."""
        return self.suv_mean + 2 * self.suv_sd


class Totals(Record):
    """Over the lesions that are not uncertain. A value is None where too few lesions define it."""

    lesion_count: int
    volume_ml: float
    total_uptake_g: float
    suv_max: float | None
    suv_peak: float | None
    suv_mean: float | None
    dmax_mm: float | None
    dmax_bulk_mm: float | None
    sdmax_per_m: float | None
    lesion_to_liver_ratio: float | None
    uncertain_count: int
    uncertain_volume_ml: float
    physiological_volume_ml: float


class Findings(Record):
    status: Literal["done"] = "done"
    reason: None = None
    tracer: Tracer
    tracer_source: str
    threshold_suv: float
    threshold_rule: str
    """In words, such as "fixed SUV" or "liver mean + 2 SD"."""
    pet: PetSeriesUsed
    ct: SeriesUsed | None
    skipped: tuple[SkippedSeries, ...]
    models: tuple[ModelUsed, ...]
    """The segmentation model comes first."""
    liver: LiverReference | None
    total: Totals
    lesions: tuple[Lesion, ...]
    """Numbered from 1: the lesions by falling total uptake, then the uncertain ones likewise."""
    physiological: tuple[PhysiologicalUptake, ...]
    """Numbered on from the last lesion."""
    subtype: SubtypeAssessed | SubtypeNotAssessed
    warnings: tuple[str, ...]
    supersedes: tuple[EarlierResult, ...] = ()


class Refusal(Record):
    """What stands in place of findings when the input cannot give any."""

    status: Literal["refused"] = "refused"
    reason: str
    remedy: str


class RefusedResult(Refusal):
    """A refusal as `result.json`, with the keys that programs read in findings.

    The totals are null, because zero would read as a scan without disease.
    """

    tracer: None = None
    threshold_suv: None = None
    pet: None = None
    ct: None = None
    liver: None = None
    total: None = None
    lesions: tuple[()] = ()
    subtype: SubtypeNotAssessed = SubtypeNotAssessed(reason="The examination was refused.")
    warnings: tuple[()] = ()
