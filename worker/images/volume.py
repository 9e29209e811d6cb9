"""The one volume type.

Arrays are indexed (slice, row, column), and positions are DICOM's patient coordinates (LPS, mm).
"""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Voxel = TypeVar("Voxel", bound=np.generic, covariant=True)
OtherVoxel = TypeVar("OtherVoxel", bound=np.generic)

_DIRECTIONS = {
    "L": (1, 0, 0),
    "R": (-1, 0, 0),
    "P": (0, 1, 0),
    "A": (0, -1, 0),
    "S": (0, 0, 1),
    "I": (0, 0, -1),
}


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    origin_mm: NDArray[np.float64]
    """The centre of the first voxel."""
    steps_mm: NDArray[np.float64]
    """Row n is the move in the patient that one step along array axis n makes."""

    @classmethod
    def axial(
        cls, shape: tuple[int, ...], spacing_mm: ArrayLike, origin_mm: ArrayLike = (0, 0, 0)
    ) -> Self:
        """Slices run to the head, rows to the back and columns to the patient's left."""
        steps_mm = np.eye(3)[::-1] * np.reshape(spacing_mm, (-1, 1))
        return cls(shape, np.asarray(origin_mm, dtype=np.float64), steps_mm)

    @property
    def spacing_mm(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self.steps_mm, axis=1))

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / 1000

    def to_patient(self, indices: ArrayLike) -> NDArray[np.float64]:
        """Positions of (..., 3) indices, which may be fractional."""
        return self.origin_mm + np.asarray(indices, dtype=np.float64) @ self.steps_mm

    def to_index(self, positions_mm: ArrayLike) -> NDArray[np.float64]:
        """Fractional indices of (..., 3) positions."""
        offsets_mm = np.asarray(positions_mm, dtype=np.float64) - self.origin_mm
        return offsets_mm @ np.linalg.inv(self.steps_mm)

    def matches(self, other: "Grid") -> bool:
        return (
            self.shape == other.shape
            and np.allclose(self.origin_mm, other.origin_mm, rtol=0, atol=1e-2)
            and np.allclose(self.steps_mm, other.steps_mm, rtol=0, atol=1e-4)
        )


@dataclass(frozen=True, eq=False)
class Volume(Generic[Voxel]):
    voxels: NDArray[Voxel]
    grid: Grid

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"Voxels {self.voxels.shape} do not fit a grid {self.grid.shape}.")

    def holding(self, voxels: NDArray[OtherVoxel]) -> "Volume[OtherVoxel]":
        """Other values on the same grid."""
        return Volume(voxels, self.grid)

    def around(self, grid: Grid) -> "Volume[Voxel]":
        """A view of the smallest block that holds all that interpolation onto `grid` needs."""
        corners = list(product(*((0, length - 1) for length in grid.shape)))
        indices = self.grid.to_index(grid.to_patient(corners))
        ends = np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0))
        first, last = np.clip(ends, 0, np.array(self.grid.shape) - 1).astype(int)
        voxels = self.voxels[tuple(map(slice, first, last + 1))]
        return Volume(voxels, Grid(voxels.shape, self.grid.to_patient(first), self.grid.steps_mm))

    def oriented(self, code: str = "LPS") -> "Volume[Voxel]":
        """A view whose columns, rows and slices run as nearly as possible toward `code`'s letters.

        Axes are only swapped and reversed, so every voxel keeps its value and its position.
        """
        return self._turned_toward(np.array([_DIRECTIONS[letter] for letter in reversed(code)]))

    def oriented_like(self, grid: Grid) -> "Volume[Voxel]":
        """A view whose axes run as `grid`'s do: the inverse of `oriented`."""
        return self._turned_toward(grid.steps_mm / grid.spacing_mm[:, None])

    def _turned_toward(self, directions: NDArray[Any]) -> "Volume[Voxel]":
        cosines = directions @ (self.grid.steps_mm / self.grid.spacing_mm[:, None]).T
        order = max(permutations(range(3)), key=lambda axes: abs(cosines[range(3), axes]).sum())
        reverse = cosines[range(3), order] < 0
        voxels = np.flip(self.voxels.transpose(order), tuple(np.flatnonzero(reverse)))
        steps_mm = self.grid.steps_mm[list(order)]
        origin_mm = self.grid.origin_mm + (reverse * (np.array(voxels.shape) - 1)) @ steps_mm
        steps_mm = np.where(reverse[:, None], -steps_mm, steps_mm)
        return Volume(voxels, Grid(voxels.shape, origin_mm, steps_mm))
