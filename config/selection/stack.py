"""Slices put in order along their normal, and the limits of a volume's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from petpacs.config.errors import RefusedError
from petpacs.config.selection.files import SEND_AGAIN
from petpacs.config.selection.frames import MAX_SLICES, Layout, Point

GAP_IN_STEPS = 1.5

_SAME_POSITION_MM = 0.05
_WOBBLE_MM = 0.25


@dataclass(frozen=True)
class SizeLimit:
    kind: str
    side: int
    slices: int
    voxels: int

    def check(self, rows: int, columns: int, slices: int) -> None:
        too_wide = max(rows, columns) > self.side
        if too_wide or slices > self.slices or rows * columns * slices > self.voxels:
            raise RefusedError(
                f"The {self.kind} has {rows} Rows, {columns} Columns and {slices:,} slices, over "
                f"the limit of {self.side} pixels a side, {self.slices:,} slices or "
                f"{self.voxels:,} voxels.",
                "Send a coarser reconstruction.",
            )


PET_LIMIT = SizeLimit("PET", side=1024, slices=4000, voxels=600_000_000)
CT_LIMIT = SizeLimit("CT", side=2048, slices=MAX_SLICES, voxels=2_500_000_000)


class Stack:
    """The distinct positions of parallel frames, in ascending order along their normal."""

    def __init__(self, layout: Layout, positions_mm: Sequence[Point]) -> None:
        self.layout = layout
        directions = np.reshape(layout.orientation, (2, 3))
        along_row, along_column = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        normal = np.cross(along_row, along_column)
        self.normal: NDArray[np.float64] = normal / np.linalg.norm(normal)
        self.in_plane_steps_mm: NDArray[np.float64] = np.array(
            [along_column, along_row]
        ) * np.reshape(layout.pixel_spacing_mm, (2, 1))

        distances_mm = np.array(positions_mm) @ self.normal
        order = np.argsort(distances_mm, kind="stable")
        starts = np.flatnonzero(np.diff(distances_mm[order]) > _SAME_POSITION_MM) + 1
        self.frames_at: list[list[int]] = [each.tolist() for each in np.split(order, starts)]
        """For each position, the indices of the frames that lie there."""
        self.positions_mm: NDArray[np.float64] = np.array(
            [positions_mm[frames[0]] for frames in self.frames_at]
        )
        self.steps_mm: NDArray[np.float64] = np.diff(self.positions_mm @ self.normal)
        if not len(self.steps_mm):
            raise RefusedError(
                "The series has one slice position, so it is no volume.", "Send all of its slices."
            )

    @property
    def usual_step_mm(self) -> float:
        return float(np.percentile(self.steps_mm, 50, method="lower"))

    @property
    def bounds_mm(self) -> NDArray[np.float64]:
        """The lowest and the highest corner of the box around the voxels' centres."""
        last_pixel = ((0, self.layout.rows - 1), (0, self.layout.columns - 1))
        offsets_mm = np.array(list(product(*last_pixel))) @ self.in_plane_steps_mm
        corners_mm = self.positions_mm[[0, -1], None] + offsets_mm
        return np.array([corners_mm.min(axis=(0, 1)), corners_mm.max(axis=(0, 1))])

    def gaps(self, *, mixed_steps: bool) -> list[int]:
        """The steps that leave room for a missing slice.

        Where steps may be mixed, a long one is a gap only if it exceeds those on both its sides.
        """
        expected_mm = np.full_like(self.steps_mm, self.usual_step_mm)
        if mixed_steps:
            padded_mm = np.pad(self.steps_mm, 1, mode="reflect")
            expected_mm = np.maximum(padded_mm[:-2], padded_mm[2:])
        return [int(step) for step in np.flatnonzero(self.steps_mm > GAP_IN_STEPS * expected_mm)]

    def locate(self, step: int) -> str:
        """Where a step lies, such as "between z = 10.0 mm and z = 20.0 mm"."""
        axis = int(np.argmax(abs(self.normal)))
        ends = (f"{'xyz'[axis]} = {each:.1f} mm" for each in self.positions_mm[step:, axis][:2])
        return "between " + " and ".join(ends)

    def even_step_mm(self) -> NDArray[np.float64]:
        """The move from each PET slice to the next. A gap or uneven steps are refused."""
        if gaps := self.gaps(mixed_steps=False):
            missing_mm = self.positions_mm[gaps[0]] + self.normal * self.usual_step_mm
            more = f" There are {len(gaps)} such gaps." if len(gaps) > 1 else ""
            raise RefusedError(
                f"A PET slice is missing {self.locate(gaps[0])}, at Image Position (Patient) "
                f"({', '.join(f'{each:.1f}' for each in missing_mm)}).{more}",
                SEND_AGAIN,
            )
        moves_mm = np.diff(self.positions_mm, axis=0)
        step_mm: NDArray[np.float64] = moves_mm.mean(axis=0)
        wobbles_mm = np.linalg.norm(moves_mm - step_mm, axis=1)
        drifts_mm = np.linalg.norm(np.cumsum(moves_mm - step_mm, axis=0), axis=1)
        tolerance_mm = max(_WOBBLE_MM, self.usual_step_mm / 10)
        if wobbles_mm.max() > tolerance_mm or drifts_mm.max() > self.usual_step_mm:
            worst = int(wobbles_mm.argmax())
            raise RefusedError(
                f"The PET's slices are unevenly spaced: Image Position (Patient) moves by "
                f"{np.linalg.norm(moves_mm[worst]):.2f} mm {self.locate(worst)}, and usually by "
                f"{self.usual_step_mm:.2f} mm.",
                "Send the reconstruction as the scanner made it.",
            )
        return step_mm
