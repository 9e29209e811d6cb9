"""The measurement groups of the SR: the totals, each segment and the liver reference.

Each has one line of plain text, because viewers label maximum, peak and mean alike.
"""

from typing import NamedTuple

import highdicom as hd
import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr import concepts
from petpacs.dicom_sr.findings import Findings, LiverReference, Totals
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.references import PetReference
from petpacs.dicom_sr.segments import Segment
from petpacs.dicom_sr.text import one_line
from petpacs.dicom_sr.wording import NONE_SEGMENTED, describe_threshold, total_uptake_name

Group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations


class _Quantity(NamedTuple):
    name: Code
    value: float | None
    unit: Code
    derivation: Code | None = None
    method: Code | None = None


class _Uptake(NamedTuple):
    """What `Totals` gives for all lesions, here for those of one segment."""

    volume_ml: float
    total_uptake_g: float
    suv_max: float
    suv_peak: float
    suv_mean: float


def totals_group(origin: Origin, findings: Findings, pet: PetReference) -> Group:
    """Validators want a region in every group, so this one has a sphere around the whole scan."""
    total = findings.total
    centre_mm = pet.stack.bounds_mm.mean(axis=0)
    radius_mm = float(np.linalg.norm(pet.stack.bounds_mm[0] - centre_mm))
    group = Group(
        tracking_identifier=tracking(origin, concepts.TUMOUR_BURDEN.meaning),
        referenced_volume_surface=_sphere(centre_mm, radius_mm, pet),
        geometric_purpose=codes.SCT.BoundedBy,
        finding_type=concepts.TUMOUR_BURDEN,
        measurements=_measurements(
            _Quantity(codes.SCT.NumberOfLesions, total.lesion_count, codes.UCUM.NoUnits),
            *_uptake_quantities(total, findings.tracer),
            _Quantity(
                codes.DCM.LesionToBackgroundSUVRatio, total.lesion_to_liver_ratio, codes.UCUM.Ratio
            ),
            _Quantity(concepts.DMAX, total.dmax_mm, concepts.MILLIMETRE),
            _Quantity(concepts.DMAX_BULK, total.dmax_bulk_mm, concepts.MILLIMETRE),
            _Quantity(concepts.SDMAX, total.sdmax_per_m, concepts.PER_METRE),
            _Quantity(concepts.UNCERTAIN_COUNT, total.uncertain_count, codes.UCUM.NoUnits),
            _Quantity(concepts.UNCERTAIN_VOLUME, total.uncertain_volume_ml, concepts.MILLILITRE),
            _Quantity(concepts.EXCLUDED_VOLUME, total.physiological_volume_ml, concepts.MILLILITRE),
            _Quantity(concepts.THRESHOLD, findings.threshold_suv, concepts.SUV_UNIT),
        ),
    )
    return _commented(group, describe_totals(findings))


def describe_totals(findings: Findings) -> str:
    total = findings.total
    if total.lesion_count:
        line = f"Lesions: {total.lesion_count}, {_describe_uptake(total, findings.tracer)}."
    else:
        line = f"Lesions: {NONE_SEGMENTED}."
    if total.uncertain_count:
        line += (
            f" Up to {total.volume_ml + total.uncertain_volume_ml:.1f} mL with uncertain uptake."
        )
    return f"{line} Threshold: {describe_threshold(findings)}."


def segment_group(
    origin: Origin, tracer: Tracer, segment: Segment, pet: PetReference, seg: Dataset
) -> Group:
    lesions = segment.lesions
    volumes_ml = [lesion.volume_ml for lesion in lesions]
    hottest = max(lesions, key=lambda lesion: lesion.suv_max)
    uptake = _Uptake(
        volume_ml=sum(volumes_ml),
        total_uptake_g=sum(lesion.total_uptake_g for lesion in lesions),
        suv_max=hottest.suv_max,
        suv_peak=max(lesion.suv_peak for lesion in lesions),
        suv_mean=float(np.average([lesion.suv_mean for lesion in lesions], weights=volumes_ml)),
    )
    group = Group(
        tracking_identifier=tracking(origin, segment.label),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, segment.number, source_series=_series(pet)
        ),
        finding_type=concepts.finding_type(segment.uncertain),
        measurements=_measurements(*_uptake_quantities(uptake, tracer)),
    )
    place = f"hottest in slice {hottest.slice_number}"
    return _commented(group, f"{segment.label}: {_describe_uptake(uptake, tracer)}, {place}.")


def liver_group(origin: Origin, liver: LiverReference, pet: PetReference) -> Group:
    label = "Liver reference"
    group = Group(
        tracking_identifier=tracking(origin, label),
        referenced_volume_surface=_sphere(liver.centre_lps_mm, liver.diameter_mm / 2, pet),
        finding_type=codes.NCIt.ReferenceRegion,
        finding_sites=[hd.sr.FindingSite(codes.SCT.Liver)],
        measurements=_measurements(
            _suv(liver.suv_mean, codes.SCT.Mean), _suv(liver.suv_sd, codes.SCT.StandardDeviation)
        ),
    )
    values = f"SUVmean {liver.suv_mean:.2f}, SD {liver.suv_sd:.2f}"
    return _commented(group, f"{label}: {values}, in a sphere of {liver.diameter_mm:.0f} mm.")


def text_item(name: Code, text: str) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(name, one_line(text), relationship_type="CONTAINS")


def _uptake_quantities(uptake: _Uptake | Totals, tracer: Tracer) -> list[_Quantity]:
    voxel_sum = codes.DCM.SumOfSegmentedVoxelMethodForVolume
    return [
        _Quantity(codes.SCT.Volume, uptake.volume_ml, concepts.MILLILITRE, method=voxel_sum),
        _suv(uptake.suv_max, codes.SCT.Maximum),
        _suv(uptake.suv_peak, codes.DCM.PeakValueWithinROI),
        _suv(uptake.suv_mean, codes.SCT.Mean),
        _Quantity(concepts.total_uptake(tracer), uptake.total_uptake_g, concepts.GRAM),
    ]


def _describe_uptake(uptake: _Uptake | Totals, tracer: Tracer) -> str:
    return (
        f"volume {uptake.volume_ml:.1f} mL, SUVmax {uptake.suv_max:.2f}, "
        f"SUVpeak {uptake.suv_peak:.2f}, SUVmean {uptake.suv_mean:.2f}, "
        f"{total_uptake_name(tracer)} {uptake.total_uptake_g:.1f} g"
    )


def _suv(value: float | None, derivation: Code) -> _Quantity:
    return _Quantity(codes.DCM.Suvbw, value, concepts.SUV_UNIT, derivation)


def _measurements(*quantities: _Quantity) -> list[hd.sr.Measurement]:
    """Those that have a value. Viewers print every digit that they are given, so six are kept."""
    return [
        hd.sr.Measurement(
            name,
            value if isinstance(value, int) else float(f"{value:.6g}"),
            unit,
            derivation=derivation,
            method=method,
        )
        for name, value, unit, derivation, method in quantities
        if value is not None
    ]


def tracking(origin: Origin, label: str) -> hd.sr.TrackingIdentifier:
    return hd.sr.TrackingIdentifier(origin.tracking_uid(label), label)


def _sphere(centre_lps_mm: ArrayLike, radius_mm: float, pet: PetReference) -> hd.sr.VolumeSurface:
    axis_ends = np.asarray(centre_lps_mm) + np.kron(np.eye(3), [[-radius_mm], [radius_mm]])
    frame_of_reference_uid = pet.series.FrameOfReferenceUID
    return hd.sr.VolumeSurface(
        "ELLIPSOID", axis_ends, frame_of_reference_uid, source_series=_series(pet)
    )


def _series(pet: PetReference) -> hd.sr.SourceSeriesForSegmentation:
    return hd.sr.SourceSeriesForSegmentation(pet.series.SeriesInstanceUID)


def _commented(group: Group, line: str) -> Group:
    (container,) = group
    container.ContinuityOfContent = "SEPARATE"
    container.ContentSequence.append(text_item(codes.DCM.Comment, line))
    return group
