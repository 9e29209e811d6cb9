"""The SEG: lesions and uncertain uptake, on the PET's own grid.

Physiological uptake and the liver's sphere stay out of it. Viewers show every segment at once
and other tools add them all up, so either would pass for tumour.
"""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr import palette
from petpacs.dicom_sr.concepts import finding_type, private_scheme
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.references import PetReference, Slice, item
from petpacs.dicom_sr.segments import Segment
from petpacs.dicom_sr.text import fitted
from petpacs.dicom_sr.wording import UNREVIEWED, describe_threshold


def build_segmentation(
    origin: Origin,
    findings: Findings,
    segments: Sequence[Segment],
    pet: PetReference,
    region_frames: NDArray[np.integer],
) -> Dataset:
    segment_of_region = np.zeros(1 + len(findings.lesions) + len(findings.physiological), np.uint8)
    for segment in segments:
        segment_of_region[[lesion.number for lesion in segment.lesions]] = segment.number
    frames = {each: segment_of_region[region_frames[each.stored_index]] for each in pet.slices}
    # A SEG needs a frame, even where there is no lesion.
    slices = [each for each, frame in frames.items() if frame.any()] or pet.slices[:1]
    # Viewers misread one-bit frames that end in the middle of a byte.
    is_whole_bytes = region_frames[0].size % 8 == 0
    segmentation = hd.seg.Segmentation(
        source_images=[pet.as_one_image(slices)],
        pixel_array=np.stack([frames[each] for each in slices]),
        omit_empty_frames=bool(findings.lesions),
        segmentation_type="BINARY" if is_whole_bytes else "FRACTIONAL",
        fractional_type="OCCUPANCY",
        segment_descriptions=[_description(origin, findings, segment) for segment in segments],
        content_label="TUMOUR_BURDEN",
        coding_schemes=[private_scheme()],
        content_description=f"{UNREVIEWED}. For research use only.",
        **origin.arguments(ObjectKind.SEG),
    )
    _refer_to_real_images(segmentation, pet, slices)
    for each in (*segmentation.DimensionOrganizationSequence, *segmentation.DimensionIndexSequence):
        each.DimensionOrganizationUID = origin.uid("dimensions")
    origin.stamp(segmentation)
    return segmentation


def _refer_to_real_images(
    segmentation: Dataset, pet: PetReference, slices: Sequence[Slice]
) -> None:
    """highdicom cannot derive from several multi-frame images, so it was given one of `slices`."""
    sources = [
        groups.DerivationImageSequence[0].SourceImageSequence[0]
        for groups in segmentation.PerFrameFunctionalGroupsSequence
    ]
    # Frames on one slice share their item.
    for number, source in {source.ReferencedFrameNumber: source for source in sources}.items():
        real = slices[number - 1]
        source.update(_reference(real.image))
        if real.frame_number:
            source.ReferencedFrameNumber = real.frame_number
        else:
            del source.ReferencedFrameNumber
    references = [_reference(image) for image in pet.images]
    segmentation.SourceImageSequence = references
    segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = references


def _reference(image: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID
    )


def _description(origin: Origin, findings: Findings, segment: Segment) -> hd.seg.SegmentDescription:
    model = findings.models[0]
    colour = palette.UNCERTAIN if segment.uncertain else palette.LESION
    return hd.seg.SegmentDescription(
        segment_number=segment.number,
        segment_label=segment.label,
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=finding_type(segment.uncertain),
        algorithm_type="AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=fitted(model.name),
            family=codes.DCM.ArtificialIntelligence,
            version=fitted(model.version),
            parameters={"threshold": fitted(describe_threshold(findings))},
        ),
        tracking_id=segment.label,
        tracking_uid=origin.tracking_uid(segment.label),
        display_color=hd.color.CIELabColor.from_rgb(*colour),
    )
