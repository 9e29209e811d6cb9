"""The measurement report: every figure, for programs and for report writers."""

from collections.abc import Iterator, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr import concepts
from petpacs.dicom_sr.document import build_document
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.measurement_groups import (
    describe_totals,
    liver_group,
    segment_group,
    text_item,
    totals_group,
)
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.references import PetReference
from petpacs.dicom_sr.segments import Segment
from petpacs.dicom_sr.subtype.content import subtype_items
from petpacs.dicom_sr.wording import describe_model


def build_report(
    origin: Origin, findings: Findings, segments: Sequence[Segment], pet: PetReference, seg: Dataset
) -> Dataset:
    groups = [totals_group(origin, findings, pet)]
    if findings.liver:
        groups.append(liver_group(origin, findings.liver, pet))
    of_segments = [
        segment_group(origin, findings.tracer, segment, pet, seg)
        for segment in segments
        if segment.lesions
    ]
    # Under the general title, OHIF takes volumetric groups for drawings and shows nothing.
    title = codes.DCM.PETMeasurementReport
    # highdicom copies and searches its content many times, which triples the time for 50 groups.
    # The first tells it of the SEG, and the others refer to nothing more.
    groups += of_segments[:1]
    report = build_document(
        origin, ObjectKind.SR, title, findings, _statements(findings), groups, [*pet.images, seg]
    )
    report.ContentSequence[-1].ContentSequence.extend(group[0] for group in of_segments[1:])
    return report


def _statements(findings: Findings) -> Iterator[hd.sr.ContentItem]:
    yield text_item(codes.DCM.Summary, f"{findings.tracer.name} PET. {describe_totals(findings)}")
    for warning in findings.warnings:
        yield text_item(concepts.WARNING, warning)
    excluded = [
        f"{uptake.organ}: {uptake.volume_ml:.1f} mL, SUVmax {uptake.suv_max:.2f}"
        for uptake in findings.physiological
    ]
    yield text_item(concepts.EXCLUDED_UPTAKE, "; ".join(excluded) or "None")
    yield from subtype_items(findings.subtype)
    for model in findings.models:
        yield text_item(concepts.MODEL, describe_model(model))
