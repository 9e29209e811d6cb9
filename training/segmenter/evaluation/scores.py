"""The DEEP-PSMA challenge's scores for one case. Each is defined for empty masks too."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from petpacs.worker.images.volume import Volume

# One of each opposite pair of the 18 neighbours that share a face or an edge.
_STEPS = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0) and 0 in step]

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Scores:
    dice: float
    """1 where both masks are empty, as is `surface_dice`."""
    surface_dice: float
    """The Dice of the masks' outermost voxels: zero tolerance."""
    false_positive_ml: float
    """The predicted lesions that share no voxel with the truth."""
    false_negative_ml: float
    """The true lesions that share no voxel with the prediction."""
    volume_ml: float
    true_volume_ml: float
    suv_mean: float
    """0 for an empty mask, as is `true_suv_mean`."""
    true_suv_mean: float
    lesions_found: int
    true_lesions: int

    @property
    def volume_ratio(self) -> float | None:
        return self.volume_ml / self.true_volume_ml if self.true_volume_ml else None

    @property
    def suv_mean_ratio(self) -> float | None:
        return self.suv_mean / self.true_suv_mean if self.true_suv_mean else None


class Outline:
    """A mask's voxels, lesions and surface, found once however often it is compared."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        mask = np.ascontiguousarray(mask)
        self.voxels = np.flatnonzero(mask)
        """As flat indices, in order. Tumour is sparse, so all else works on these."""
        self._lesions = _lesions(mask, self.voxels)
        self._sizes = np.bincount(self._lesions)
        self.lesion_count = int(np.count_nonzero(self._sizes))
        self.surface = _surface(mask, self.voxels)

    def touched_by(self, other: "Outline") -> tuple[int, int]:
        """How many lesions share a voxel with `other`, and how many voxels the rest hold."""
        touched = np.unique(self._lesions[np.isin(self.voxels, other.voxels, assume_unique=True)])
        return len(touched), len(self.voxels) - int(self._sizes[touched].sum())


def score(predicted: Outline, truth: Outline, suv: Volume[np.float32]) -> Scores:
    voxel_ml = suv.grid.voxel_ml
    lesions_found, missed_voxels = truth.touched_by(predicted)

    def suv_mean(outline: Outline) -> float:
        return float(suv.voxels.flat[outline.voxels].sum(dtype=float) / max(len(outline.voxels), 1))

    return Scores(
        dice=_dice(predicted.voxels, truth.voxels),
        surface_dice=_dice(predicted.surface, truth.surface),
        false_positive_ml=predicted.touched_by(truth)[1] * voxel_ml,
        false_negative_ml=missed_voxels * voxel_ml,
        volume_ml=len(predicted.voxels) * voxel_ml,
        true_volume_ml=len(truth.voxels) * voxel_ml,
        suv_mean=suv_mean(predicted),
        true_suv_mean=suv_mean(truth),
        lesions_found=lesions_found,
        true_lesions=truth.lesion_count,
    )


def _dice(one: Indices, other: Indices) -> float:
    total = len(one) + len(other)
    return 2 * len(np.intersect1d(one, other, assume_unique=True)) / total if total else 1.0


def _lesions(mask: NDArray[np.bool_], voxels: Indices) -> Indices:
    """Each voxel's lesion. Labelling the whole volume would take most of the scoring's time."""
    positions = np.column_stack(np.unravel_index(voxels, mask.shape))
    links = []
    for step in _STEPS:
        moved = positions + step
        own = np.flatnonzero(((moved >= 0) & (moved < mask.shape)).all(axis=1))
        own = own[mask[*moved[own].T]]
        neighbours = np.ravel_multi_index(tuple(moved[own].T), mask.shape)
        links.append((own, np.searchsorted(voxels, neighbours)))
    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(voxels),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def _surface(mask: NDArray[np.bool_], voxels: Indices) -> Indices:
    """The voxels with a face on the background. As in the challenge, the scan's edge is none."""
    position = np.unravel_index(voxels, mask.shape)
    enclosed = np.ones(len(voxels), bool)
    for axis, length in enumerate(mask.shape):
        for step in (-1, 1):
            moved = (position[axis] + step).clip(0, length - 1)
            enclosed &= mask[*position[:axis], moved, *position[axis + 1 :]]
    return voxels[~enclosed]
