"""Times the scoring of a case with 100 lesions beside one pass over the volume per component."""

import time

import cc3d
import numpy as np
import typer

from petpacs.training.segmenter.evaluation.scores import Outline, score
from petpacs.worker.images.volume import Grid, Volume


def untouched_voxels(mask, other):
    """The challenge's way to find false-positive and false-negative volume."""
    parts, count = cc3d.connected_components(mask, connectivity=18, return_N=True)
    each = (parts == number for number in range(1, count + 1))
    return sum(part.sum() for part in each if not (part * other).sum())


def _lesions(shape, corners):
    mask = np.zeros(shape, bool)
    for corner in corners:
        mask[*(slice(start, start + 5) for start in corner)] = True
    return mask


def main(lesions: int = 100, slices: int = 335, side: int = 200) -> None:
    rng, grid = np.random.default_rng(0), Grid.axial((slices, side, side), (3, 4.07, 4.07))
    corners = rng.integers(0, np.subtract(grid.shape, 6), (lesions + lesions // 10, 3))
    truth = _lesions(grid.shape, corners[:lesions])
    predicted = _lesions(grid.shape, corners[-lesions:] + 1)
    suv = Volume(np.ones(grid.shape, np.float32), grid)

    start = time.process_time()
    ours = score(Outline(predicted), Outline(truth), suv)
    ours_s, start = time.process_time() - start, time.process_time()
    voxels = untouched_voxels(predicted, truth), untouched_voxels(truth, predicted)
    peer_s = time.process_time() - start

    ours_ml = ours.false_positive_ml, ours.false_negative_ml
    np.testing.assert_allclose(ours_ml, np.multiply(voxels, grid.voxel_ml))
    typer.echo(
        f"Scoring {lesions} lesions in {slices} x {side} x {side} voxels: all scores in "
        f"{ours_s:.3f} s, the two volumes by a pass per component in {peer_s:.2f} s, "
        f"{peer_s / ours_s:.0f} times as long"
    )


if __name__ == "__main__":
    typer.run(main)
