"""The results in OHIF, from a real Orthanc. Validators pass objects that break this viewer."""

import numpy as np
import pytest
from PIL import Image

from petpacs.dicom_sr import palette
from tests.support.waiting import wait_for
from tests.viewer.planted import FOCI


def load_mask(viewer, seg):
    viewer.open(seg)
    viewer.click("yes-hydrate-btn")
    viewer.page.wait_for_selector("[data-cy^=ModalityLoadBadge]", state="hidden")
    return viewer.wait_until("uid => probe.mask(uid)", seg.SOPInstanceUID)


def difference(shown, expected):
    """The mean difference in 8-bit levels, at a size where the way of scaling does not matter."""
    small = [np.asarray(p.resize((48, 48), Image.Resampling.BOX), int) for p in (shown, expected)]
    return np.abs(small[0] - small[1]).mean()


def has_colour(picture, colour):
    return (np.abs(np.asarray(picture, int) - colour).max(axis=-1) < 12).any()


@pytest.mark.parametrize("stem", ["summary", "excluded", "lesions-01", "mip", "not-processed"])
def test_a_capture_shows_its_picture(viewer, study, stem):
    capture = study.results[stem]
    first = Image.fromarray(capture.pixel_array.reshape(-1, capture.Rows, capture.Columns, 3)[0])
    expected = first.crop(first.getbbox())

    viewer.open(capture)

    viewer.wait_until("uid => probe.shownUid() === uid", capture.SOPInstanceUID)
    wait_for(lambda: difference(viewer.picture(), expected) < 4)
    image_count = viewer.page.evaluate("probe.viewport().getImageIds().length")
    assert image_count == {"lesions-01": 2, "mip": 32}.get(stem, 1)


def test_the_report_is_readable(viewer, study):
    viewer.open(study.results["sr"])

    text = viewer.text(containing="Lesion 1")

    assert "AI result, not reviewed" in text
    assert "The series “전신” was skipped." in text
    assert "Liver reference: SUVmean 2.10, SD 0.25, in a sphere of 30 mm." in text
    for focus in FOCI:
        volume_ml = len(focus.voxels_mm()) * 0.512
        assert f"{focus.name}: volume {volume_ml:.1f} mL, SUVmax {focus.suv_max:.2f}" in text


def test_the_report_of_no_lesion_is_readable(viewer, study):
    viewer.open(study.empty["sr"])

    assert "Liver reference: SUVmean 2.10" in viewer.text(containing="Lesions: none segmented")


def test_the_bookmarks_step_from_one_hottest_voxel_to_the_next(viewer, study):
    viewer.open(study.results["bookmarks"])
    viewer.click("no-hydrate-btn")

    for focus in FOCI:
        label = f"{focus.name} SUVmax: {focus.suv_max:.2f}"
        tip_mm = viewer.wait_until("label => probe.arrowTip(label)", label)
        assert tip_mm == pytest.approx(focus.hottest_mm, abs=0.5)
        viewer.click("viewport-action-arrows-right")


@pytest.mark.parametrize(("result", "kind"), [("results", "BINARY"), ("odd_matrix", "FRACTIONAL")])
def test_the_mask_matches_voxel_for_voxel(viewer, study, result, kind):
    seg = getattr(study, result)["seg"]
    assert seg.SegmentationType == kind

    mask = load_mask(viewer, seg)

    assert mask["labels"] == [focus.name for focus in FOCI]
    expected = [
        [number, *voxel_mm]
        for number, focus in enumerate(FOCI, start=1)
        for voxel_mm in focus.voxels_mm().tolist()
    ]
    assert sorted(np.round(mask["voxels"], 2).tolist()) == sorted(expected)
    colours = (palette.LESION, palette.UNCERTAIN)
    wait_for(lambda: any(has_colour(viewer.picture(), colour) for colour in colours))


def test_the_empty_mask_loads(viewer, study):
    mask = load_mask(viewer, study.empty["seg"])

    assert mask == {"labels": ["Lesions: none segmented"], "voxels": []}
