"""Spheres on a voxel grid, in which each voxel counts by the share of it that lies inside."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from petpacs.worker.images.volume import Grid

_SAMPLES_ACROSS = 32
_MOST_SAMPLES_PER_EDGE = 33
_SLICES_AT_ONCE = 32
_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Sphere:
    weights: NDArray[np.float64]
    """A box of voxels around the centre voxel. The weights add up to 1."""

    @classmethod
    def on(cls, grid: Grid, diameter_mm: float) -> Self:
        radius_mm = diameter_mm / 2
        radius_voxels = radius_mm * np.linalg.norm(np.linalg.inv(grid.steps_mm), axis=0)
        widths = 2 * np.round(radius_voxels).astype(int) + 1
        # An odd count samples the voxel's centre, so not even a huge voxel misses the sphere.
        samples = np.ceil(grid.spacing_mm * _SAMPLES_ACROSS / diameter_mm).astype(int) | 1
        samples = np.minimum(samples, _MOST_SAMPLES_PER_EDGE)
        i, j, k = np.ix_(
            *((np.arange(w * n) - w * n // 2) / n for w, n in zip(widths, samples, strict=True))
        )
        squared_mm = sum((i * a + j * b + k * c) ** 2 for a, b, c in grid.steps_mm.T)
        # Samples on the surface count in part, which is far more exact than in or out.
        depths = (radius_mm - np.sqrt(squared_mm)) / np.mean(grid.spacing_mm / samples)
        inside = np.clip(depths + 0.5, 0, 1).reshape(np.column_stack([widths, samples]).ravel())
        shares = inside.sum(axis=(1, 3, 5))
        return cls(shares / shares.sum())

    @property
    def reach(self) -> NDArray[np.intp]:
        """How many voxels the box extends from its centre, along each axis."""
        return np.array([width // 2 for width in self.weights.shape])

    def fits(self, shape: tuple[int, ...], centres: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of the (n, 3) centres keep the whole sphere inside an image."""
        return np.asarray(((centres >= self.reach) & (centres + self.reach < shape)).all(axis=1))

    def mean_and_sd(
        self, voxels: NDArray[np.float32], centre: NDArray[np.intp]
    ) -> tuple[float, float]:
        """Around one centre, where the sphere `fits`."""
        values = voxels[tuple(map(slice, centre - self.reach, centre + self.reach + 1))]
        mean = np.vdot(self.weights, values)
        return float(mean), float(np.sqrt(np.vdot(self.weights, (values - mean) ** 2)))

    def means(self, voxels: NDArray[np.float32], centres: NDArray[np.intp]) -> NDArray[np.float64]:
        """Around each of (n, 3) centres, over the part of the sphere that is in the image."""
        # Slab by slab, so that lesions from head to foot need no copy of the whole image.
        slabs = centres[:, 0] // _SLICES_AT_ONCE
        order = np.argsort(slabs, kind="stable")
        sums = np.empty(len(centres))
        for members in np.split(order, np.flatnonzero(np.diff(slabs[order])) + 1):
            sums[members] = self._sums(voxels, centres[members])
        return sums / self._share_in_image(voxels.shape, centres)

    def _sums(self, voxels: NDArray[np.float32], centres: NDArray[np.intp]) -> NDArray[np.float64]:
        first, last = centres.min(axis=0) - self.reach, centres.max(axis=0) + self.reach
        start, stop = np.maximum(first, 0), np.minimum(last + 1, voxels.shape)
        padded = np.zeros(last + 1 - first, voxels.dtype)
        padded[tuple(map(slice, start - first, stop - first))] = voxels[
            tuple(map(slice, start, stop))
        ]
        corners = np.ravel_multi_index(tuple((centres - self.reach - first).T), padded.shape)
        offsets = np.ravel_multi_index(np.nonzero(self.weights), padded.shape)
        weights = self.weights[self.weights > 0]
        batches = np.array_split(corners, 1 + len(corners) * len(offsets) // _VALUES_AT_ONCE)
        return np.concatenate(
            [np.einsum("ij,j", padded.take(batch[:, None] + offsets), weights) for batch in batches]
        )

    def _share_in_image(
        self, shape: tuple[int, ...], centres: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        # Only the distance to each near edge matters, so an image of the box's size has every case.
        small = np.minimum(shape, self.weights.shape)
        shares = ndimage.correlate(np.ones(small), self.weights, mode="constant")
        places = centres - np.clip(centres - self.reach, 0, shape - small)
        return np.asarray(shares[tuple(places.T)])
