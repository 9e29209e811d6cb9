"""All the DICOM objects of one analysis."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from petpacs.config.output import DEFAULT_OUTPUT, ObjectKind, OutputSettings
from petpacs.dicom_sr.bookmarks import build_bookmarks
from petpacs.dicom_sr.capture import Picture, build_capture, build_cine
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.references import PetReference
from petpacs.dicom_sr.report import build_report
from petpacs.dicom_sr.segmentation import build_segmentation
from petpacs.dicom_sr.segments import segments_of

Pictures = Mapping[ObjectKind, Sequence[Picture]]
"""The pages of each kind, and the frames of the rotating MIP."""


def build_objects(
    job_id: str,
    findings: Findings,
    sources: Sequence[Dataset],
    region_frames: NDArray[np.integer],
    pictures: Pictures,
    output: OutputSettings = DEFAULT_OUTPUT,
) -> dict[str, Dataset]:
    """The objects, by the stems of their files.

    `sources` are the PET's headers, in any order, with one frame or many each.
    `region_frames` holds each `Region.number`, as (frames, rows, columns) in that same order.
    """
    origin = Origin(job_id, sources[0], findings, output)
    pet = PetReference.of(sources, origin)
    if len(region_frames) != (count := sum(map(len, pet.stack.frames_at))):
        raise ValueError(f"The regions have {len(region_frames)} frames, and the sources {count}.")
    segments = segments_of(findings.lesions, region_frames)
    seg = build_segmentation(origin, findings, segments, pet, region_frames)
    objects = {
        ObjectKind.SEG.stem(): seg,
        ObjectKind.SR.stem(): build_report(origin, findings, segments, pet, seg),
    }
    if findings.lesions:
        objects[ObjectKind.BOOKMARKS.stem()] = build_bookmarks(origin, findings, pet)
    for kind, of_kind in pictures.items():
        if kind is ObjectKind.MIP:
            objects[kind.stem()] = build_cine(origin, kind, of_kind)
        else:
            for number, picture in enumerate(of_kind, start=1):
                objects[kind.stem(number)] = build_capture(origin, kind, picture, number)
    return objects
