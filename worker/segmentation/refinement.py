"""From a model's probabilities to a label for each voxel at or above the threshold."""

from collections.abc import Callable
from itertools import product

import cc3d
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.manifest import ByGrowth, ByRegion, Manifest
from petpacs.worker.segmentation.result import Label

Indices = NDArray[np.intp]
Probabilities = Callable[[Indices], NDArray[np.float32]]

_LESION_PROBABILITY = 0.5
_SMALL_LESION_PROBABILITY = 0.8
# A false candidate costs the reader a glance, but a hidden tumour may never be seen.
_PHYSIOLOGICAL_PROBABILITY = 0.9
_NO_DOUBT_ODDS = 0.01
_SUSPECT_PROBABILITY = 0.25
_FAINTEST_URINE = 0.7
"""As a share of the hottest."""


def refine(
    suv: Volume[np.float32], hot: Indices, probabilities: Probabilities, manifest: Manifest
) -> NDArray[np.uint8]:
    """A `Label` for each of the (n, 3) `hot` voxels, which come in the order of `np.argwhere`."""
    if isinstance(manifest.refinement, ByGrowth):
        distance_mm = manifest.refinement.distance_mm
        lesion, physiological = _by_growth(suv.grid, hot, probabilities, manifest, distance_mm)
    else:
        rule = manifest.refinement
        lesion, physiological = _by_region(suv, hot, probabilities(hot), manifest, rule)
    labels = np.select(
        [lesion, physiological], [Label.LESION, Label.PHYSIOLOGICAL], Label.UNCERTAIN
    )
    return labels.astype(np.uint8)


def _by_growth(
    grid: Grid, hot: Indices, probabilities: Probabilities, manifest: Manifest, distance_mm: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    classes = probabilities(hot).argmax(axis=1)
    lesion = classes == manifest.lesion_label
    physiological = np.isin(classes, list(manifest.physiological_labels))
    # Growth may start below the threshold too, so look all round each voxel that is still open.
    is_open = ~lesion & ~physiological
    around = _within(grid, hot[is_open], distance_mm)
    seeds = around[probabilities(around).argmax(axis=1) == manifest.lesion_label]
    distances_mm, _ = KDTree(grid.to_patient(seeds)).query(grid.to_patient(hot[is_open]))
    lesion[is_open] = distances_mm <= distance_mm + 1e-6
    return lesion, physiological


def _within(grid: Grid, voxels: Indices, distance_mm: float) -> Indices:
    """The voxels of a box that reaches `distance_mm` around each of `voxels`."""
    near = np.zeros(grid.shape, dtype=bool)
    reach = (distance_mm / grid.spacing_mm + 1e-6).astype(int)
    for offset in product(*(range(-steps, steps + 1) for steps in reach)):
        near[*np.clip(voxels + offset, 0, np.subtract(grid.shape, 1)).T] = True
    return np.argwhere(near)


def _by_region(
    suv: Volume[np.float32],
    hot: Indices,
    probabilities: NDArray[np.float32],
    manifest: Manifest,
    rule: ByRegion,
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    hills, heights = _hills(suv.voxels, hot), suv.voxels[*hot.T]
    votes = heights * (heights >= rule.core_share * heights[hills])

    def hill_mean(values: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.bincount(hills, values * votes)[hills] / np.bincount(hills, votes)[hills]

    of_lesion = probabilities[:, manifest.lesion_label]
    hill_lesion = hill_mean(of_lesion)
    lesion = hill_lesion >= _LESION_PROBABILITY
    lesion[lesion] = _convincing(suv.grid, hot[lesion], hill_lesion[lesion], rule)

    hill_organs = hill_mean(probabilities[:, list(manifest.physiological_labels)].sum(axis=1))
    # An organ's rim is partly background to the model, which is no reason to suspect it.
    physiological = (hill_organs >= _PHYSIOLOGICAL_PROBABILITY) | (
        (hill_organs >= 0.5) & (hill_lesion <= _NO_DOUBT_ODDS * hill_organs)
    )
    # A tumour on the flank of a hotter organ has no summit of its own, and must still show.
    suspect = of_lesion >= _SUSPECT_PROBABILITY
    if rule.bladder_label is not None:
        urine = hill_mean(probabilities[:, rule.bladder_label]) >= 0.5
        suspect |= urine & (heights[hills] < _FAINTEST_URINE * heights[urine].max(initial=0))
    return lesion, physiological & ~suspect


def _convincing(
    grid: Grid, voxels: Indices, probabilities: NDArray[np.float64], rule: ByRegion
) -> NDArray[np.bool_]:
    """For each voxel, whether its connected part is large or likely enough to count as a lesion."""
    mask = np.zeros(grid.shape, dtype=bool)
    mask[*voxels.T] = True
    parts = cc3d.connected_components(mask, connectivity=18)[*voxels.T]
    counts = np.bincount(parts)[parts]
    sizes_ml = counts * grid.voxel_ml
    likely = np.bincount(parts, probabilities)[parts] / counts >= _SMALL_LESION_PROBABILITY
    return np.asarray(
        sizes_ml >= np.maximum(rule.smallest_lesion_ml, ~likely * rule.small_lesion_ml)
    )


def _hills(suv: NDArray[np.float32], hot: Indices) -> Indices:
    """For each hot voxel, the one where steepest ascent ends: a watershed of those voxels alone."""
    uphill, gain = hot.copy(), np.zeros(len(hot), np.float32)
    heights = suv[*hot.T]
    for offset in product((-1, 0, 1), repeat=3):
        neighbours = np.clip(hot + offset, 0, np.subtract(suv.shape, 1))
        slope = (suv[*neighbours.T] - heights) / max(float(np.linalg.norm(offset)), 1)
        steeper = slope > gain
        uphill[steeper], gain[steeper] = neighbours[steeper], slope[steeper]
    flat_hot, flat_uphill = (np.ravel_multi_index(tuple(v.T), suv.shape) for v in (hot, uphill))
    summits: Indices = np.searchsorted(flat_hot, flat_uphill)
    while not np.array_equal(further := summits[summits], summits):
        summits = further
    return summits
