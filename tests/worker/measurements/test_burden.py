from math import pi, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist
from scipy.stats import chi2, qmc

from petpacs.dicom_sr.findings import LiverReference
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.measurements.burden import measure
from petpacs.worker.segmentation.result import Label, Segmentation
from tests.worker.measurements.phantoms import (
    ORGAN_NAMES,
    ORIENTATIONS,
    blank,
    burden_of,
    centred_grid,
    ellipsoid,
    stored_as,
)
from tests.worker.measurements.real_scans import read_outline, read_suv

PEAK_RADIUS_MM = 6.2035


def test_a_box_has_its_closed_form_figures():
    suv, labels = blank(Grid.axial((20, 20, 20), (3, 4, 5), origin_mm=(100, 200, 300)))
    suv.voxels[2:12, 3:8, 4:10] = 6
    suv.voxels[9, 4, 5] = 9
    labels[2:12, 3:8, 4:10] = Label.LESION

    (lesion,) = burden_of(suv, labels).lesions

    assert lesion.volume_ml == pytest.approx(3 * 2 * 3)
    assert lesion.suv_max == 9
    assert lesion.suv_mean == pytest.approx(6.01)
    assert lesion.total_uptake_g == pytest.approx(18 * 6.01)
    assert lesion.centroid_lps_mm == pytest.approx((132.5, 220, 319.5))
    assert lesion.hottest_lps_mm == pytest.approx((125, 216, 327))
    assert lesion.slice_number == 110


@pytest.mark.parametrize("tilt_degrees", [(0, 0, 0), (20, -10, 35)])
def test_a_gaussian_has_its_closed_form_figures(tilt_degrees):
    grid = centred_grid((51, 61, 71), (1.2, 1.0, 0.9), tilt_degrees)
    sigma_mm, height, threshold = 12, 10, 4
    squared_mm = (grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) ** 2).sum(axis=-1)
    suv = Volume((height * np.exp(-squared_mm / 2 / sigma_mm**2)).astype(np.float32), grid)

    def mean_within(radius_mm):
        share = chi2.cdf((radius_mm / sigma_mm) ** 2, df=3)
        return height * (2 * pi * sigma_mm**2) ** 1.5 * share / (4 / 3 * pi * radius_mm**3)

    (lesion,) = burden_of(suv, suv.voxels >= threshold).lesions

    edge_mm = sigma_mm * sqrt(2 * np.log(height / threshold))
    assert lesion.volume_ml == pytest.approx(4 / 3 * pi * edge_mm**3 / 1000, rel=0.005)
    assert lesion.suv_max == pytest.approx(height)
    assert lesion.suv_mean == pytest.approx(mean_within(edge_mm), rel=0.003)
    assert lesion.suv_peak == pytest.approx(mean_within(PEAK_RADIUS_MM), rel=0.003)


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (3.27, 5.47, 5.47), (5, 4, 4), (40, 40, 40)])
def test_one_hot_voxel_is_a_lesion_whose_peak_is_its_share_of_a_millilitre(spacing_mm):
    suv, labels = blank(Grid.axial((9, 9, 9), spacing_mm))
    suv.voxels[4, 4, 4], labels[4, 4, 4] = 21, Label.LESION

    (lesion,) = burden_of(suv, labels).lesions

    assert lesion.suv_peak == pytest.approx(1 + 20 * min(np.prod(spacing_mm) / 1000, 1), rel=0.003)


@pytest.mark.parametrize("shape", [(7, 6, 8), (1, 6, 8), (2, 3, 1), (36, 2, 2)])
@pytest.mark.parametrize("shear", [0, 0.3])
def test_the_peak_agrees_with_points_scattered_through_each_sphere(shape, shear):
    random = np.random.default_rng(1)
    grid = centred_grid(shape, (2.8, 4.1, 3.3), (15, 25, 0))
    grid.steps_mm[0] += shear * grid.steps_mm[1]
    suv = Volume(random.uniform(0, 10, shape).astype(np.float32), grid)
    burden = burden_of(suv, suv.voxels > 8)
    cube = 2 * qmc.Sobol(3, seed=0).random(2**16) - 1
    ball_mm = PEAK_RADIUS_MM * cube[np.linalg.norm(cube, axis=1) <= 1]

    def mean_around(index):
        hits = np.rint(grid.to_index(grid.to_patient(index) + ball_mm)).astype(int)
        return suv.voxels[tuple(hits[((hits >= 0) & (hits < shape)).all(axis=1)].T)].mean()

    assert burden.lesions
    for lesion in burden.lesions:
        peak = max(map(mean_around, np.argwhere(burden.regions.voxels == lesion.number)))
        assert lesion.suv_peak == pytest.approx(peak, rel=0.005)


@pytest.mark.parametrize(("step", "count"), [((0, 0, 1), 1), ((0, 1, 1), 1), ((1, 1, 1), 2)])
def test_voxels_join_at_faces_and_edges_but_not_corners(step, count):
    suv, labels = blank(Grid.axial((3, 3, 3), (4, 4, 4)), background_suv=5)
    labels[0, 0, 0] = labels[step] = Label.LESION

    assert burden_of(suv, labels).total.lesion_count == count


def test_totals_cover_lesions_and_keep_other_uptake_apart():
    suv, labels = blank(Grid.axial((100, 60, 60), (10, 10, 10)))
    for place, value, label in [
        (np.s_[40, 1, 0:3], 5, Label.LESION),
        (np.s_[10, 41, 1], 20, Label.LESION),
        (np.s_[90, 1, 1], 4, Label.LESION),
        (np.s_[99, 50:52, 50], 30, Label.UNCERTAIN),
        (np.s_[0, 50:54, 50], 40, Label.PHYSIOLOGICAL),
    ]:
        suv.voxels[place], labels[place] = value, label
    liver = LiverReference(suv_mean=2, suv_sd=0.2, centre_lps_mm=(0, 0, 0), diameter_mm=30)

    burden = burden_of(suv, labels, liver=liver, weight_kg=80, height_cm=180)

    total = burden.total
    assert [(r.number, r.suv_max, r.uncertain) for r in burden.lesions] == [
        (1, 20, False),
        (2, 5, False),
        (3, 4, False),
        (4, 30, True),
    ]
    assert [(r.number, r.organ) for r in burden.physiological] == [(5, "heart")]
    assert (total.lesion_count, total.uncertain_count) == (3, 1)
    assert total.volume_ml == pytest.approx(5)
    assert total.uncertain_volume_ml == pytest.approx(2)
    assert total.physiological_volume_ml == pytest.approx(4)
    assert total.total_uptake_g == pytest.approx(39)
    assert (total.suv_max, total.suv_mean) == pytest.approx((20, 7.8))
    # A 1 mL sphere overhangs a 1 mL cube by six caps.
    cap_mm = PEAK_RADIUS_MM - 5
    overhang = 6 * pi * cap_mm**2 * (PEAK_RADIUS_MM - cap_mm / 3) / 1000
    assert total.suv_peak == pytest.approx(20 - 19 * overhang, rel=0.003)
    assert total.lesion_to_liver_ratio == pytest.approx(total.suv_peak / 2)
    assert total.dmax_mm == pytest.approx(sqrt(800**2 + 400**2))
    assert total.dmax_bulk_mm == pytest.approx(500)
    assert total.sdmax_per_m == pytest.approx(sqrt(0.8) / 2)


def test_figures_that_nothing_defines_are_none():
    suv, labels = blank(Grid.axial((9, 9, 9), (4, 4, 4)), background_suv=5)
    none = burden_of(suv, labels, weight_kg=80, height_cm=180)
    labels[1, 1, 1] = Label.LESION
    one = burden_of(suv, labels, weight_kg=80, height_cm=180).total
    labels[5, 1, 1] = Label.LESION
    no_height = burden_of(suv, labels, weight_kg=80).total

    assert none.lesions == none.physiological == ()
    assert not none.regions.voxels.any()
    assert set(dict(none.total).values()) == {0, None}
    assert (none.total.volume_ml, none.total.suv_max, none.total.suv_mean) == (0, None, None)
    assert (one.dmax_mm, one.dmax_bulk_mm, one.sdmax_per_m) == (None, None, None)
    assert one.lesion_to_liver_ratio is None
    assert (no_height.dmax_mm, no_height.sdmax_per_m) == (pytest.approx(16), None)


@pytest.mark.parametrize("shape", [(50, 40, 40), (1, 80, 80)])
def test_thousands_of_lesions(shape):
    suv, labels = blank(Grid.axial(shape, (3, 4, 5)), background_suv=5)
    labels[::2, ::2, ::2] = np.random.default_rng(2).random(labels[::2, ::2, ::2].shape) < 0.5

    total = burden_of(suv, labels).total

    assert total.lesion_count == labels.sum() > 700
    assert total.dmax_mm == pytest.approx(pdist(np.argwhere(labels) * (3, 4, 5)).max())


def test_a_segmentation_on_another_grid_is_rejected():
    suv, labels = blank(Grid.axial((4, 4, 4), (4, 4, 4)))
    flipped = suv.holding(labels).oriented("RPS")
    segmentation = Segmentation(flipped, flipped, (), 4, "fixed SUV", None, (), ())

    with pytest.raises(ValueError, match="grid"):
        measure(suv, segmentation, range(4), None, None)


@st.composite
def random_scans(draw):
    """Whole-number SUVs, so that many voxels and regions tie."""
    shape = draw(st.tuples(*[st.integers(1, 9)] * 3))
    spacing_mm = draw(st.tuples(*[st.sampled_from([2.0, 3.27, 5.47])] * 3))
    grid = centred_grid(shape, spacing_mm, draw(st.sampled_from([(0, 0, 0), (12, -25, 8)])))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    suv = Volume(random.integers(0, 6, shape).astype(np.float32), grid)
    labels = random.integers(1, 4, shape) * (suv.voxels >= 4)
    return suv, labels, random.integers(0, len(ORGAN_NAMES), shape)


@given(random_scans())
def test_every_voxel_over_the_threshold_is_in_exactly_one_region(scan):
    suv, labels, organs = scan

    burden = burden_of(suv, labels, organs)

    numbers, regions = burden.regions.voxels, burden.lesions + burden.physiological
    assert np.array_equal(numbers > 0, suv.voxels >= 4)
    assert [region.number for region in regions] == list(range(1, numbers.max() + 1))
    for region in regions:
        values = suv.voxels[numbers == region.number]
        assert region.volume_ml == pytest.approx(values.size * suv.grid.voxel_ml)
        assert (region.suv_max, region.suv_mean) == pytest.approx((values.max(), values.mean()))
    for lesion in burden.lesions:
        own = labels == (Label.UNCERTAIN if lesion.uncertain else Label.LESION)
        parts, _ = ndimage.label(own, ndimage.generate_binary_structure(3, 2))
        inside = numbers == lesion.number
        assert np.array_equal(inside, own & (parts == parts[inside][0]))
    for uptake in burden.physiological:
        named = np.array(ORGAN_NAMES)[organs] == uptake.organ
        assert np.array_equal(numbers == uptake.number, named & (labels == Label.PHYSIOLOGICAL))
    order = [(lesion.uncertain, -round(lesion.total_uptake_g, 9)) for lesion in burden.lesions]
    assert order == sorted(order)


@given(random_scans(), st.sampled_from(ORIENTATIONS))
def test_the_storage_orientation_changes_nothing(scan, code):
    suv, labels, organs = scan
    turned = stored_as(suv, code)

    expected = burden_of(suv, labels, organs)
    burden = burden_of(turned, *(stored_as(suv.holding(v), code).voxels for v in (labels, organs)))

    assert burden.regions.grid.matches(turned.grid)
    assert np.array_equal(burden.regions.oriented_like(suv.grid).voxels, expected.regions.voxels)
    assert dict(burden.total) == pytest.approx(dict(expected.total))
    for region, same in zip(
        burden.lesions + burden.physiological,
        expected.lesions + expected.physiological,
        strict=True,
    ):
        for name, value in same.model_dump(exclude={"slice_number"}).items():
            assert getattr(region, name) == pytest.approx(value, abs=1e-9)
        number = region.slice_number - 101
        in_slice = turned.voxels[number][burden.regions.voxels[number] == region.number]
        assert in_slice.max() == region.suv_max


def test_a_tilted_ball_keeps_its_place():
    grid = centred_grid((40, 50, 50), (3, 2, 2), (30, 10, -20))
    suv, _ = blank(grid, background_suv=5)

    (lesion,) = burden_of(suv, ellipsoid(grid, (12, -7, 9), 20)).lesions

    assert lesion.centroid_lps_mm == pytest.approx((12, -7, 9), abs=0.2)
    assert lesion.volume_ml == pytest.approx(4 / 3 * pi * 2**3, rel=0.01)


def test_a_real_sarcoma_has_its_known_figures(real_data):
    folder = real_data("sts-001-raw")
    suv = read_suv(folder / "image", 2.429030e-4)
    (rtstruct,) = (folder / "mask").iterdir()
    outline = read_outline(rtstruct, "GTV_Mass", suv.grid).voxels

    whole = burden_of(suv, outline).total
    hot = burden_of(suv, outline & (suv.voxels >= 4)).total

    assert whole.suv_max == hot.suv_max == pytest.approx(7.911, abs=5e-4)
    assert whole.volume_ml == pytest.approx(366.1, abs=0.05)
    assert whole.suv_mean == pytest.approx(2.555, abs=5e-4)
    assert hot.volume_ml == pytest.approx(55.9, abs=0.05)
