import numpy as np
import pytest

from petpacs.dicom_sr import palette
from petpacs.worker.pictures.rotation import draw_rotation
from petpacs.worker.pictures.scene import Scene
from tests.worker.measurements.phantoms import blank, burden_of, centred_grid, ellipsoid
from tests.worker.pictures.test_pages import findings_of


def patient(tilt_degrees=(0, 0, 0)):
    """An upright cylinder of 150 mm radius, with a lesion 100 mm to the left and 50 mm up."""
    grid = centred_grid((41, 61, 61), (8, 8, 8), tilt_degrees)
    suv, _ = blank(grid, background_suv=0)
    suv.voxels[ellipsoid(grid, (0, 0, 0), (150, 150, 1e6))] = 2
    lesion = ellipsoid(grid, (100, 0, 50), 20)
    suv.voxels[lesion] = 9
    return suv, burden_of(suv, lesion)


def across_px(frame, colour):
    """The columns that have this colour, above the legend."""
    return np.nonzero((np.asarray(frame)[:-80] == colour).all(axis=-1))[1]


@pytest.mark.parametrize("tilt_degrees", [(0, 0, 0), (8, 0, 30)])
def test_a_lesion_on_the_left_swings_across_with_its_outline(tilt_degrees):
    suv, burden = patient(tilt_degrees)

    frames = draw_rotation(findings_of(burden), Scene.of(suv, burden.regions), suv)

    assert (len(frames), len({frame.size for frame in frames})) == (32, 1)
    for n, frame in enumerate(frames):
        body = across_px(frame, (170, 170, 170))
        left, right = np.percentile(body, [0.5, 99.5])
        for colour in ((0, 0, 0), palette.LESION):
            share = (across_px(frame, colour).mean() - left) / (right - left)
            assert share == pytest.approx(0.5 + np.cos(n * np.pi / 16) / 3, abs=0.04)


def test_each_frame_says_which_side_is_which(words_on):
    suv, burden = patient()

    words = words_on(lambda findings, scene: draw_rotation(findings, scene, suv), suv, burden)

    for expected in [
        "R L Anterior",
        "RA LP 45°",
        "A P Left lateral",
        "L R Posterior",
        "P A Right lateral",
        "SUV 0 to 6 Lesion AI result, not reviewed",
    ]:
        assert expected in words


def test_a_lesion_in_front_lies_toward_the_mark_of_the_front():
    suv, _ = blank(centred_grid((20, 41, 41), (8, 8, 8)), background_suv=2)
    lesion = ellipsoid(suv.grid, (0, -100, 0), 20)
    suv.voxels[lesion] = 9
    burden = burden_of(suv, lesion)

    frames = draw_rotation(findings_of(burden), Scene.of(suv, burden.regions), suv)

    from_the_left, from_the_right = (across_px(frames[n], (0, 0, 0)).mean() for n in (8, 24))
    assert from_the_left + 50 < frames[0].width / 2 < from_the_right - 50


@pytest.mark.parametrize(
    ("side", "spacing_mm"), [(40, (8, 8, 8)), (41, (8, 8, 8)), (40, (8, 5, 8))]
)
def test_an_even_body_has_no_stripes_from_any_side(side, spacing_mm):
    suv, labels = blank(centred_grid((10, side, side), spacing_mm), background_suv=2)
    burden = burden_of(suv, labels)

    frames = draw_rotation(findings_of(burden), Scene.of(suv, burden.regions), suv)

    for frame in frames:
        assert (np.asarray(frame)[90, 130:270] == 170).all()
