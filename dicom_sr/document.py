"""What the structured reports share: TID 1500's frame around their measurement groups."""

from collections.abc import Iterable, Iterator, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr import concepts
from petpacs.dicom_sr.findings import Findings, ModelUsed
from petpacs.dicom_sr.measurement_groups import text_item
from petpacs.dicom_sr.origin import Origin, device_uid
from petpacs.dicom_sr.references import item
from petpacs.dicom_sr.series import MANUFACTURER, instance_uid, series_uid
from petpacs.dicom_sr.text import one_line
from petpacs.dicom_sr.wording import INTENDED_USE, UNREVIEWED, describe_superseded

Group = (
    hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations
    | hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations
)


def build_document(
    origin: Origin,
    kind: ObjectKind,
    title: Code,
    findings: Findings,
    statements: Iterable[hd.sr.ContentItem],
    groups: Sequence[Group],
    evidence: Sequence[Dataset],
) -> Dataset:
    model = findings.models[0]
    (root,) = hd.sr.MeasurementReport(
        observation_context=_observer(model),
        procedure_reported=codes.LN.PETUnspecifiedBodyRegion,
        imaging_measurements=groups,
        title=title,
    )
    *context, measurements = root.ContentSequence
    algorithm = hd.sr.AlgorithmIdentification(one_line(model.name), one_line(model.version))
    measurements.ContentSequence = [*algorithm, *measurements.ContentSequence]
    evaluations = hd.sr.ContainerContentItem(
        concepts.QUALITATIVE_EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = hd.sr.ContentSequence([*_status(findings), *statements])
    # The warnings come before the list of lesions, which may be long.
    root.ContentSequence = [*context, evaluations, measurements]
    root.ContinuityOfContent = measurements.ContinuityOfContent = "SEPARATE"
    document = hd.sr.Comprehensive3DSR(
        evidence=evidence,
        content=root,
        is_complete=True,
        coding_schemes=[concepts.private_scheme()],
        previous_versions=_predecessors(origin, findings) if kind is ObjectKind.SR else None,
        **origin.arguments(kind),
    )
    origin.stamp(document)
    return document


def _observer(model: ModelUsed) -> hd.sr.ObservationContext:
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        uid=device_uid(model), manufacturer_name=MANUFACTURER, model_name=one_line(model.name)
    )
    return hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
    )


def _status(findings: Findings) -> Iterator[hd.sr.ContentItem]:
    yield text_item(concepts.STATUS, f"{UNREVIEWED}. {INTENDED_USE}")
    for earlier in findings.supersedes:
        yield text_item(concepts.SUPERSEDES, describe_superseded(earlier))


def _predecessors(origin: Origin, findings: Findings) -> list[Dataset] | None:
    reports = [
        item(
            StudyInstanceUID=origin.study_uid,
            SeriesInstanceUID=series_uid(earlier.job_id, ObjectKind.SR),
            SOPClassUID=ObjectKind.SR.sop_class_uid,
            SOPInstanceUID=instance_uid(earlier.job_id, ObjectKind.SR.stem()),
        )
        for earlier in findings.supersedes
        if not earlier.refused
    ]
    return reports or None
