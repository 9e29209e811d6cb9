import numpy as np
import pytest
from scipy import ndimage

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import LiverReference
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.measurements.liver import find_liver_reference, liver_warning
from tests.worker.measurements.phantoms import ORIENTATIONS, centred_grid, ellipsoid, stored_as
from tests.worker.measurements.real_scans import read_outline

PET = centred_grid((56, 50, 72), (3, 4, 4))
COARSE = centred_grid((30, 36, 50), (6, 6, 6))
RIGHT_LOBE_MM = (-55, 0, 0)


def liver_on(grid):
    left_lobe = ellipsoid(grid, (35, -20, 15), (70, 35, 30))
    return Volume(ellipsoid(grid, RIGHT_LOBE_MM, (65, 70, 70)) | left_lobe, grid)


def scan(grid=PET, noise=0.2):
    voxels = np.where(liver_on(grid).voxels, 2.2, 0.6)
    voxels += np.random.default_rng(0).normal(0, noise, grid.shape)
    return Volume(voxels.astype(np.float32), grid)


def distance_mm(reference, point_mm):
    return np.linalg.norm(np.subtract(reference.centre_lps_mm, point_mm))


@pytest.mark.parametrize("grid", [PET, centred_grid((56, 50, 72), (3, 4, 4), (10, -15, 20))])
def test_the_sphere_lies_deep_in_the_right_lobe_and_keeps_the_noise_of_the_pet(grid):
    reference = find_liver_reference(scan(grid), liver_on(COARSE))

    assert distance_mm(reference, RIGHT_LOBE_MM) < 12
    assert reference.diameter_mm == 30
    assert reference.suv_mean == pytest.approx(2.2, abs=0.03)
    assert reference.suv_sd == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("lesion_suv", "radius_mm"), [(9, 5), (3.2, 10), (0.5, 10), (6, 35), (1, 35)]
)
def test_the_sphere_avoids_a_lesion_that_the_mask_missed(lesion_suv, radius_mm):
    suv = scan()
    lesion_mm = np.add(RIGHT_LOBE_MM, (0, 0, radius_mm / 2))
    suv.voxels[ellipsoid(PET, lesion_mm, radius_mm)] = lesion_suv

    reference = find_liver_reference(suv, liver_on(COARSE))

    assert distance_mm(reference, lesion_mm) > radius_mm + 15
    assert reference.suv_mean == pytest.approx(2.2, abs=0.04)


def test_the_sphere_avoids_holes_and_ignores_specks():
    mask = liver_on(COARSE)
    mask.voxels[ellipsoid(COARSE, RIGHT_LOBE_MM, 12)] = False
    mask.voxels[:2, :2, :2] = mask.voxels[-1, -1, -1] = True

    reference = find_liver_reference(scan(), mask)

    assert 12 + 15 < distance_mm(reference, RIGHT_LOBE_MM) < 70 - 15
    assert reference.suv_mean == pytest.approx(2.2, abs=0.04)


def test_the_sphere_stays_inside_a_scan_that_ends_in_the_liver():
    whole = scan()
    lower = Volume(whole.voxels[:26], Grid((26, *PET.shape[1:]), PET.origin_mm, PET.steps_mm))

    reference = find_liver_reference(lower, liver_on(COARSE))

    assert reference.centre_lps_mm[2] + 15 < PET.to_patient((25, 0, 0))[2]
    assert reference.suv_mean == pytest.approx(2.2, abs=0.04)


@pytest.mark.parametrize(
    "radii_mm", [1e-3, 10, 28, (90, 90, 14)], ids=["empty", "speck", "ball", "sliver"]
)
def test_a_small_or_thin_mask_is_no_liver(radii_mm):
    mask = Volume(ellipsoid(COARSE, RIGHT_LOBE_MM, radii_mm), COARSE)

    assert find_liver_reference(scan(), mask) is None


def test_there_is_no_reference_without_uniform_uptake():
    riddled = scan()
    riddled.voxels[::6, ::5, ::5] = 20
    empty = riddled.holding(np.zeros_like(riddled.voxels))

    assert find_liver_reference(riddled, liver_on(COARSE)) is None
    assert find_liver_reference(empty, liver_on(COARSE)) is None


@pytest.mark.parametrize("code", ORIENTATIONS[::7])
def test_the_storage_orientation_changes_nothing(code):
    suv, mask = scan(), liver_on(COARSE)

    expected = find_liver_reference(suv, mask)
    reference = find_liver_reference(stored_as(suv, code), stored_as(mask, code[::-1]))

    assert distance_mm(reference, expected.centre_lps_mm) < 1e-6
    assert reference.suv_mean == pytest.approx(expected.suv_mean)
    assert reference.suv_sd == pytest.approx(expected.suv_sd)


def test_a_real_liver_has_its_known_figures(real_data):
    folder = real_data("ccth-cervix")
    suv = read_pet(sorted(folder.glob("PET_images/1-*.dcm"))).suv
    outline = read_outline(folder / "RTstruct.dcm", "liver", suv.grid)
    core = suv.voxels[ndimage.distance_transform_edt(outline.voxels, suv.grid.spacing_mm) > 15]

    reference = find_liver_reference(suv, outline)

    assert (core.mean(), core.std()) == pytest.approx((2.03, 0.20), abs=0.006)
    assert suv.voxels.max() == pytest.approx(35.27, abs=0.005)
    assert reference.suv_mean == pytest.approx(2.03, abs=0.08)
    assert reference.suv_sd == pytest.approx(0.20, abs=0.05)
    assert reference.centre_lps_mm[0] < -40


@pytest.mark.parametrize(
    ("suv_mean", "tracer", "warns"),
    [
        (1.29, Tracer.FDG, True),
        (1.3, Tracer.FDG, False),
        (3.0, Tracer.FDG, False),
        (3.01, Tracer.FDG, True),
        (11.0, Tracer.PSMA, False),
    ],
)
def test_only_an_implausible_fdg_mean_is_warned_of(suv_mean, tracer, warns):
    liver = LiverReference(suv_mean=suv_mean, suv_sd=0.2, centre_lps_mm=(0, 0, 0), diameter_mm=30)

    warning = liver_warning(liver, tracer)

    assert f"{suv_mean:.2f}" in warning if warns else warning is None
    assert liver_warning(None, tracer) is None
