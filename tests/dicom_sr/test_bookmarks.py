import highdicom as hd
import numpy as np
import pytest

from tests.dicom_sr.results import frames_for, results
from tests.dicom_sr.test_segmentation import feet_first, multiframe, places, shuffled, tilted
from tests.support.findings import make_findings


def bookmarks_of(objects):
    report = hd.sr.Comprehensive3DSR.from_dataset(objects["bookmarks"]).content
    return report.get_planar_roi_measurement_groups()


def hottest_in(image, row, column):
    mask = np.zeros((image.Rows, image.Columns))
    mask[row, column] = 1
    (point_mm,) = places(
        mask, image.ImagePositionPatient, image.ImageOrientationPatient, image.PixelSpacing
    )
    findings = make_findings(1)
    lesion = findings.lesions[0].model_copy(update={"hottest_lps_mm": point_mm})
    return findings.model_copy(update={"lesions": (lesion,)})


@pytest.mark.parametrize("arrange", [shuffled, feet_first, tilted])
def test_a_bookmark_is_the_centre_of_the_hottest_pixel(pet, arrange):
    slices = arrange(pet)
    objects = results(hottest_in(slices[3], row=30, column=7), slices)

    (bookmark,) = bookmarks_of(objects)
    assert bookmark.roi.value.tolist() == [pytest.approx([7.5, 30.5], abs=0.01)]
    assert bookmark.roi.ContentSequence[0].value[1] == slices[3].SOPInstanceUID
    assert bookmark.tracking_uid == objects["seg"].SegmentSequence[0].TrackingUID


def test_a_bookmark_in_a_multiframe_image_names_its_frame(pet):
    findings = hottest_in(pet[3], row=30, column=7)
    objects = results(findings, [multiframe(pet, True)], frames_for(findings, pet))

    (bookmark,) = bookmarks_of(objects)
    assert bookmark.roi.ContentSequence[0].referenced_frame_numbers == [4]


def test_widespread_disease_has_the_bookmarks_that_the_summary_lists(pet):
    names = [each.tracking_identifier for each in bookmarks_of(results(make_findings(17, 5), pet))]

    assert names == [f"Lesion {n}" for n in range(1, 13)] + [
        f"Uncertain uptake {n}" for n in (18, 19, 20)
    ]


def test_no_lesion_gives_no_bookmarks(pet):
    assert "bookmarks" not in results(make_findings(0), pet)
