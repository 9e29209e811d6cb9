"""The bookmark SR: a point on each main lesion, so that a viewer steps from one to the next."""

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr import concepts
from petpacs.dicom_sr.document import build_document
from petpacs.dicom_sr.findings import Findings, Lesion
from petpacs.dicom_sr.main_lesions import main_lesions
from petpacs.dicom_sr.measurement_groups import text_item, tracking
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.references import PetReference
from petpacs.dicom_sr.wording import name_lesion

Bookmark = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations


def build_bookmarks(origin: Origin, findings: Findings, pet: PetReference) -> Dataset:
    lesions = main_lesions(findings.lesions)
    summary = f"The hottest voxel of {len(lesions)} of {len(findings.lesions)} segmented regions."
    return build_document(
        origin,
        ObjectKind.BOOKMARKS,
        # OHIF draws the points only under this title.
        codes.DCM.ImagingMeasurementReport,
        findings,
        [text_item(codes.DCM.Summary, summary)],
        [_bookmark(origin, lesion, pet) for lesion in lesions],
        pet.images,
    )


def _bookmark(origin: Origin, lesion: Lesion, pet: PetReference) -> Bookmark:
    on, (row, column) = pet.locate(lesion.hottest_lps_mm)
    frames = [on.frame_number] if on.frame_number else None
    source = hd.sr.SourceImageForRegion(on.image.SOPClassUID, on.image.SOPInstanceUID, frames)
    # These coordinates start at the first pixel's corner, not at its centre.
    point = hd.sr.ImageRegion("POINT", np.array([[column, row]]) + 0.5, source)
    bookmark = Bookmark(
        tracking_identifier=tracking(origin, name_lesion(lesion)),
        referenced_region=point,
        finding_type=concepts.finding_type(lesion.uncertain),
        measurements=[
            hd.sr.Measurement(
                concepts.suv_max_of(lesion), round(lesion.suv_max, 2), concepts.SUV_UNIT
            )
        ],
    )
    bookmark[0].ContinuityOfContent = "SEPARATE"
    return bookmark
