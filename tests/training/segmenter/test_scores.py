import numpy as np
import pytest
import SimpleITK
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.scores import untouched_voxels
from petpacs.training.segmenter.evaluation.scores import Outline, score
from petpacs.worker.images.volume import Grid, Volume

GRID = Grid.axial((9, 10, 11), (5, 4, 2))
VOXEL_ML = 0.04
SUV = Volume(np.random.default_rng(0).uniform(1, 9, GRID.shape).astype(np.float32), GRID)


def scores_of(predicted, truth):
    return score(Outline(predicted), Outline(truth), SUV)


def mask(*places):
    voxels = np.zeros(GRID.shape, bool)
    for place in places:
        voxels[place] = True
    return voxels


def itk(voxels):
    return SimpleITK.GetImageFromArray(voxels.astype(np.uint8))


def itk_dice(one, other):
    measures = SimpleITK.LabelOverlapMeasuresImageFilter()
    measures.Execute(one, other)
    return measures.GetDiceCoefficient()


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.02, 0.1, 0.6, 0.95]), st.floats(0.02, 0.95))
def test_scores_equal_those_of_itk_and_of_a_pass_per_component(seed, share, true_share):
    noise = np.random.default_rng(seed).random((2, *GRID.shape))
    predicted, truth = noise[0] < share, noise[1] < true_share
    assume(predicted.any() and truth.any())
    contours = [SimpleITK.LabelContour(itk(each), False) for each in (predicted, truth)]

    scores = scores_of(predicted, truth)

    assert scores.dice == pytest.approx(itk_dice(itk(predicted), itk(truth)))
    assert scores.surface_dice == pytest.approx(itk_dice(*contours))
    assert scores.false_positive_ml == pytest.approx(untouched_voxels(predicted, truth) * VOXEL_ML)
    assert scores.false_negative_ml == pytest.approx(untouched_voxels(truth, predicted) * VOXEL_ML)
    assert scores.suv_mean_ratio == pytest.approx(
        SUV.voxels[predicted].mean() / SUV.voxels[truth].mean()
    )
    assert scores.volume_ratio == pytest.approx(predicted.sum() / truth.sum())


def test_a_cube_within_a_cube():
    scores = scores_of(mask(np.s_[1:4, 1:4, 1:4]), mask(np.s_[1:5, 1:5, 1:5]))

    assert scores.dice == 2 * 27 / (27 + 64)
    assert scores.surface_dice == 2 * (27 - 8) / (26 + 56)
    assert (scores.false_positive_ml, scores.false_negative_ml) == (0, 0)


def test_voxels_join_along_an_edge_but_not_at_a_corner():
    truth = mask((2, 2, 2), (2, 3, 3), (1, 1, 1))

    scores = scores_of(mask((2, 2, 2)), truth)

    assert (scores.lesions_found, scores.true_lesions) == (1, 2)
    assert scores.false_negative_ml == pytest.approx(VOXEL_ML)


def test_empty_masks():
    nothing, something = mask(), mask(np.s_[:2, :2, :2])

    both, missed, invented = (
        scores_of(*pair)
        for pair in [(nothing, nothing), (nothing, something), (something, nothing)]
    )

    assert (both.dice, both.surface_dice, both.volume_ratio, both.suv_mean) == (1, 1, None, 0)
    assert (missed.dice, missed.surface_dice, missed.volume_ratio, missed.suv_mean_ratio) == (
        0,
    ) * 4
    assert missed.false_negative_ml == invented.false_positive_ml == pytest.approx(8 * VOXEL_ML)
    assert (invented.dice, invented.surface_dice, invented.suv_mean_ratio) == (0, 0, None)
