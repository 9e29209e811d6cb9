import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.manifest import ByGrowth, ByRegion, Manifest
from petpacs.worker.segmentation.refinement import refine
from petpacs.worker.segmentation.result import Label

SPACING_MM = (3.27, 2.73, 2.73)


def refined(suv, probabilities, refinement):
    """`probabilities` is background, lesion and normal uptake, by voxel. The threshold is 3."""
    manifest = Manifest(
        name="test",
        version="1",
        licence="none",
        trained_on="nothing",
        simulated=False,
        thresholds={"fdg": 3},
        channels=("suv",),
        lesion_label=1,
        physiological_labels={2: "normal"},
        refinement=refinement,
    )
    volume = Volume(suv.astype(np.float32), Grid.axial(suv.shape, SPACING_MM))
    labels = np.zeros(suv.shape, np.uint8)
    labels[suv >= 3] = refine(
        volume, np.argwhere(suv >= 3), lambda v: probabilities[*v.T], manifest
    )
    return labels


@pytest.mark.parametrize("distance_mm", [5, 7])
@pytest.mark.parametrize("seed", range(3))
def test_growth_equals_the_recipe_with_a_distance_map(seed, distance_mm):
    rng = np.random.default_rng(seed)
    suv, lesion, normal = (ndimage.gaussian_filter(rng.normal(size=(30,) * 3), 2) for _ in range(3))
    suv = 3 + suv
    classes = np.select([lesion > 0.08, normal > 0.04], [1, 2])

    labels = refined(suv, np.eye(3)[classes], ByGrowth(distance_mm=distance_mm))

    predicted = SimpleITK.GetImageFromArray((classes == 1).astype(np.uint8))
    predicted.SetSpacing(SPACING_MM[::-1])
    distances = SimpleITK.SignedMaurerDistanceMap(
        predicted, squaredDistance=False, useImageSpacing=True
    )
    expected = (SimpleITK.GetArrayFromImage(distances) <= distance_mm) & (suv >= 3) & (classes != 2)
    assert np.sum(expected & (classes == 0)) > 100
    np.testing.assert_array_equal(labels == Label.LESION, expected)
    np.testing.assert_array_equal(labels == Label.PHYSIOLOGICAL, (suv >= 3) & (classes == 2))
    np.testing.assert_array_equal(labels > 0, suv >= 3)


def along_a_line(suv, of_lesion, **options):
    of_lesion = np.reshape(of_lesion, (1, 1, -1))
    probabilities = np.stack([0 * of_lesion, of_lesion, 1 - of_lesion], axis=-1)
    labels = refined(np.reshape(suv, (1, 1, -1)), probabilities, ByRegion(**options))
    return "".join(".LPU"[label] for label in labels.flat)


def test_each_hill_is_decided_as_a_whole_even_where_two_touch():
    suv = [1, 4, 9, 5, 4, 12, 30, 8, 1]
    assert along_a_line(suv, [0, 0.2, 0.9, 0.6, 0.2, 0, 0, 0, 0]) == ".LLLPPPP."


def test_a_model_that_outlines_only_the_core_of_a_lesion_still_decides_its_hill():
    suv, of_lesion = [5, 7, 9, 9.5, 22, 9, 8, 5], [0, 0, 0, 0, 1, 0, 0, 0]
    assert along_a_line(suv, of_lesion) == "UUUUUUUU"
    assert along_a_line(suv, of_lesion, core_share=0.5) == "LLLLLLLL"


def test_a_hill_that_the_model_wavers_on_is_uncertain():
    assert along_a_line([1, 4, 6, 4, 1], [0.3] * 5) == ".UUU."


def test_a_tumour_on_the_flank_of_an_organ_is_not_hidden():
    assert along_a_line([5, 6, 40, 90, 40, 1], [0.9, 0.8, 0, 0, 0, 0]) == "UUPPP."


def test_a_much_fainter_hill_beside_the_bladder_is_not_taken_for_urine():
    suv = [30, 40, 33, 37, 9, 20, 8, 1]
    assert along_a_line(suv, [0] * 8) == "PPPPPPP."
    assert along_a_line(suv, [0] * 8, bladder_label=2) == "PPPPPUU."


def test_a_speck_is_uncertain_but_not_dropped():
    # Each voxel holds 0.024 mL.
    assert along_a_line([4, 1, 4, 6, 4], [1] * 5, smallest_lesion_ml=0.05) == "U.LLL"


def test_a_small_lesion_needs_more_confidence_than_a_large_one():
    suv, of_lesion = [4, 1, 4, 1, 4, 6, 4], [0.6, 0, 0.9, 0, 0.6, 0.6, 0.6]
    assert along_a_line(suv, of_lesion, small_lesion_ml=0.05) == "U.L.LLL"


@pytest.mark.parametrize(
    ("background", "lesion", "organ", "label"),
    [
        (0.3, 0.001, 0.699, Label.PHYSIOLOGICAL),
        (0.3, 0.05, 0.65, Label.UNCERTAIN),
        (0.7, 0.001, 0.299, Label.UNCERTAIN),
    ],
)
def test_an_organs_rim_is_excluded_only_if_tumour_is_ruled_out(background, lesion, organ, label):
    probabilities = np.array([[[[background, lesion, organ]]]])
    assert refined(np.full((1, 1, 1), 5), probabilities, ByRegion()).item() == label
