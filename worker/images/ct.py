"""A CT series on any grid, such as the PET's.

The CT is resampled slab by slab, each slab evenly spaced. That honours mixed steps and gantry
tilt, and never holds the whole CT in memory.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petpacs.config.selection.stack import CT_LIMIT
from petpacs.worker.images.resample import resample
from petpacs.worker.images.series import Frame, read_series, read_slice
from petpacs.worker.images.volume import Grid, Volume

AIR_HU = -1000

_LOWEST_HU = -1024
_SLAB_SLICES = 8
"""Few enough for a slab to stay in the processor's cache."""
_EVEN_MM = 0.05


def read_ct(paths: Sequence[Path], onto: Grid) -> Volume[np.float32]:
    """In HU, with air where the CT does not reach."""
    return CtSeries(paths).on_each([onto])[0]


class CtSeries:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._stack, self._frames_at = read_series(paths, CT_LIMIT)

    def on_each(self, grids: Sequence[Grid]) -> list[Volume[np.float32]]:
        """One pass, which decodes only the slices that a grid touches."""
        volumes = [Volume(np.full(grid.shape, AIR_HU, np.float32), grid) for grid in grids]
        layout = self._stack.layout
        buffer = np.empty((_SLAB_SLICES, layout.rows, layout.columns), np.float32)
        kept = None
        for first, last in _even_runs(self._stack.positions_mm):
            slab = Volume(buffer[: last - first + 1], self._slab_grid(first, last))
            windows = [(hu, box) for hu in volumes if (box := _window(hu.grid, around=slab.grid))]
            if not windows:
                continue
            for index, values in enumerate(slab.voxels, start=first):
                if index != kept:
                    read_slice(self._frames_at[index], Frame.rescale, out=values)
                    # Scanners pad outside their circular field with values such as -3024.
                    np.maximum(values, _LOWEST_HU, out=values)
            for hu, window in windows:
                _paste(slab, hu, window, is_first=first == 0)
            buffer[0], kept = slab.voxels[-1], last
        return volumes

    def _slab_grid(self, first: int, last: int) -> Grid:
        stack = self._stack
        step_mm = (stack.positions_mm[last] - stack.positions_mm[first]) / (last - first)
        shape = (last - first + 1, stack.layout.rows, stack.layout.columns)
        return Grid(shape, stack.positions_mm[first], np.vstack([step_mm, stack.in_plane_steps_mm]))


def _even_runs(positions_mm: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    """The first and last slice of each slab. A slab starts on the slice where the last ended."""
    first = 0
    for last in range(2, len(positions_mm)):
        run_mm = positions_mm[first : last + 1]
        is_even = abs(run_mm - np.linspace(run_mm[0], run_mm[-1], len(run_mm))).max() < _EVEN_MM
        if not is_even or len(run_mm) > _SLAB_SLICES:
            yield first, last - 1
            first = last - 1
    yield first, len(positions_mm) - 1


def _window(grid: Grid, around: Grid) -> tuple[slice, ...] | None:
    """The smallest part of `grid` that holds all its voxel centres inside `around`."""
    corners = list(product(*((-0.5, length - 0.5) for length in around.shape)))
    indices = grid.to_index(around.to_patient(corners))
    starts = np.maximum(np.ceil(indices.min(axis=0)), 0).astype(int)
    stops = np.minimum(np.floor(indices.max(axis=0)) + 1, grid.shape).astype(int)
    return tuple(map(slice, starts, stops)) if (starts < stops).all() else None


def _paste(
    slab: Volume[np.float32], hu: Volume[np.float32], window: tuple[slice, ...], is_first: bool
) -> None:
    target = hu.voxels[window]
    origin_mm = hu.grid.to_patient([each.start for each in window])
    part = resample(slab, Grid(target.shape, origin_mm, hu.grid.steps_mm), fill=np.nan).voxels
    inside = ~np.isnan(part)
    if not is_first:
        # A slab reaches half a step below its first slice, where the last slab knew better.
        slices_per_step = (hu.grid.steps_mm @ np.linalg.inv(slab.grid.steps_mm))[:, 0]
        moves = map(np.multiply, np.indices(target.shape, sparse=True), slices_per_step)
        inside &= sum(moves) >= -slab.grid.to_index(origin_mm)[0]
    np.copyto(target, part, where=inside)
