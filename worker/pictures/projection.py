"""Maximum intensity projections (MIPs) in patient coordinates, head up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from petpacs.dicom_sr.findings import PointLps
from petpacs.worker.images.volume import Volume

_BODY_SUV = 0.3
_BODY_SHARE_OF_HEIGHT = 0.04
_BORDER_MM = 12


@dataclass(frozen=True)
class View:
    name: str
    side_marks: tuple[str, str]
    """The patient's sides at the picture's left and right."""
    rightward_lps: PointLps
    downward_lps: PointLps = (0, 0, -1)

    @property
    def axes(self) -> NDArray[np.float64]:
        """The (3, 2) matrix from patient coordinates to millimetres down and across the picture."""
        return np.array([self.downward_lps, self.rightward_lps], np.float64).T


ANTERIOR = View("Anterior", ("R", "L"), (1, 0, 0))
LATERAL = View("Lateral", ("A", "P"), (0, 1, 0))


@dataclass(frozen=True, eq=False)
class Mip:
    view: View
    suv: NDArray[np.float32]
    origin_mm: NDArray[np.float64]
    """The centre of the first pixel. Like every pair here, it is (down, across)."""
    pixel_mm: NDArray[np.float64]

    @classmethod
    def of(cls, suv: Volume[np.float32], view: View) -> Self:
        """Each voxel falls on its nearest pixel, so a tilted grid loses no hot spot."""
        grid = suv.grid
        moves_mm = grid.steps_mm @ view.axes
        spans_mm = moves_mm * np.reshape(grid.shape, (3, 1))
        moves_mm[np.abs(spans_mm) < grid.spacing_mm.min() / 4] = 0
        # A pixel as wide as a voxel's shadow cannot fall between voxels.
        pixel_mm = np.abs(moves_mm).sum(axis=0)
        along_the_rays = tuple(np.flatnonzero(~moves_mm.any(axis=1)))
        voxels = suv.voxels.max(axis=along_the_rays, keepdims=True)

        moves = moves_mm / pixel_mm
        spans = moves * (np.reshape(voxels.shape, (3, 1)) - 1)
        start = -np.minimum(spans, 0).sum(axis=0)
        image = np.zeros(np.rint(np.abs(spans).sum(axis=0) + 1e-6).astype(int) + 1, np.float32)
        in_slice = start + np.indices(voxels.shape[1:]).reshape(2, -1).T @ moves[1:]
        for n, plane in enumerate(voxels):
            rows, columns = np.rint(in_slice + n * moves[0]).astype(np.intp).T
            np.maximum.at(image.ravel(), rows * image.shape[1] + columns, plane.ravel())
        return cls(view, image, grid.origin_mm @ view.axes - start * pixel_mm, pixel_mm)

    @property
    def size_mm(self) -> NDArray[np.float64]:
        return self.pixel_mm * self.suv.shape

    def locate(self, positions_mm: ArrayLike) -> NDArray[np.float64]:
        """The fractional pixels on which (..., 3) positions fall."""
        in_picture_mm = np.asarray(positions_mm, np.float64) @ self.view.axes
        return (in_picture_mm - self.origin_mm) / self.pixel_mm

    def showing(self, positions_mm: NDArray[np.float64], values: ArrayLike) -> Self:
        """The same frame, with only these voxels in it."""
        image = np.zeros_like(self.suv)
        pixels = np.clip(np.rint(self.locate(positions_mm)), 0, np.array(image.shape) - 1)
        np.maximum.at(image, tuple(pixels.astype(np.intp).T), values)
        return replace(self, suv=image)

    def without_air(self, keep_mm: NDArray[np.float64]) -> Self:
        """Cut down to the body's width, or wider if the positions `keep_mm` need it."""
        # A share of the height, because the first and last slices are noisy even in air.
        in_body = (self.suv > _BODY_SUV).mean(axis=0) > _BODY_SHARE_OF_HEIGHT
        if not in_body.any():
            return self
        wanted = np.concatenate([np.flatnonzero(in_body), self.locate(keep_mm)[:, 1]])
        border = 1 + _BORDER_MM / self.pixel_mm[1]
        start, stop = max(round(wanted.min() - border), 0), round(wanted.max() + border) + 1
        origin_mm = self.origin_mm + self.pixel_mm * (0, start)
        return replace(self, suv=self.suv[:, start:stop], origin_mm=origin_mm)
