"""A plane through the patient as a picture: PET, CT, or the two fused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from skimage.measure import find_contours

from petpacs.dicom_sr.findings import PointLps, Region
from petpacs.dicom_sr.font import font
from petpacs.dicom_sr.palette import Rgb
from petpacs.worker.images.resample import resample
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.pictures.pen import Pen
from petpacs.worker.pictures.projection import View

AXIAL = View("Axial", ("R", "L"), (1, 0, 0), downward_lps=(0, 1, 0))
CORONAL = View("Coronal", ("R", "L"), (1, 0, 0))
SAGITTAL = View("Sagittal", ("A", "P"), (0, 1, 0))

_STEPS = np.linspace(0, 1, 256)[:, None]
HOT_METAL = np.rint(255 * np.clip(2.5 * _STEPS - (0, 1, 2), 0, 1)).astype(np.uint8)
"""The colour of each grey level: through red to pale yellow. White would look like bone."""
_OPACITY = np.rint(255 * 0.75 * np.sqrt(_STEPS)).astype(np.uint8)
"""Faint uptake leaves the anatomy clear, and the hottest still shows some of it."""
_TICK_PX = 14


class Window(NamedTuple):
    name: str
    lowest_hu: int
    highest_hu: int


SOFT_TISSUE = Window("soft tissue", -160, 240)
LUNG = Window("lung", -1350, 150)
BONE = Window("bone", -500, 1300)


@dataclass(frozen=True, eq=False)
class Section:
    view: View
    grid: Grid
    """One slice, with a voxel for each pixel of the picture."""

    @classmethod
    def of(
        cls,
        view: View,
        through_mm: PointLps,
        box_mm: NDArray[np.float64],
        size_px: tuple[int, int],
    ) -> Self:
        """Centred on a box, given by two opposite corners, and as close as shows all of it."""
        shape = np.array(size_px[::-1])
        corners_mm = (box_mm - through_mm) @ view.axes
        pixel_mm = (np.ptp(corners_mm, axis=0) / shape).max()
        first_mm = corners_mm.mean(axis=0) - (shape - 1) / 2 * pixel_mm
        steps_mm = np.vstack([np.cross(*view.axes.T), view.axes.T]) * pixel_mm
        return cls(view, Grid((1, *size_px[::-1]), through_mm + view.axes @ first_mm, steps_mm))

    def values(self, volume: Volume[np.float32]) -> NDArray[np.float32]:
        return np.asarray(resample(volume, self.grid, fill=0).voxels[0])

    def shares(self, regions: Volume[np.int32], of: Sequence[Region]) -> NDArray[np.float32]:
        """How much of each pixel lies in these regions."""
        near = regions.around(self.grid)
        within = np.isin(near.voxels, [region.number for region in of])
        if not within.any():
            return np.zeros(self.grid.shape[1:], np.float32)
        return self.values(near.holding(within.astype(np.float32)))

    def annotated(
        self,
        picture: Image.Image,
        target_mm: ArrayLike,
        ink: Rgb,
        rim: Rgb | None,
        outlines: Pen | None,
    ) -> Image.Image:
        """With side marks, and ticks at the edges that point to the target without hiding it."""
        picture = picture.convert("RGB")
        if outlines:
            outlines.print_on(picture)
        draw, (width, height) = ImageDraw.Draw(picture), picture.size
        _, y, x = np.rint(self.grid.to_index(target_mm))
        for start in (0, width - _TICK_PX):
            draw.line((start, y, start + _TICK_PX, y), ink, 2)
        for start in (0, height - _TICK_PX):
            draw.line((x, start, x, start + _TICK_PX), ink, 2)
        face, inset = font(20, bold=True), _TICK_PX + 14
        for mark, across in zip(self.view.side_marks, (inset, width - inset), strict=True):
            draw.text((across, 18), mark, ink, face, "mm", stroke_width=bool(rim), stroke_fill=rim)
        return picture


def edges(shares: NDArray[np.float32]) -> list[NDArray[np.float64]]:
    """The outlines of a region, as points (x, y) about a pixel apart."""
    rows, columns = (np.flatnonzero(shares.any(axis=axis)) for axis in (1, 0))
    if not rows.size:
        return []
    part = np.pad(shares[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    corner_px = (columns[0] - 0.5, rows[0] - 0.5)
    return [outline[:, ::-1] + corner_px for outline in find_contours(part, 0.4)]


def grey(values: NDArray[np.float32], black: float, white: float) -> Image.Image:
    shares = (values - np.float32(black)) / np.float32(white - black)
    return Image.fromarray(np.rint(255 * shares.clip(0, 1)).astype(np.uint8))


def fused(ct: Image.Image, pet: Image.Image) -> Image.Image:
    """The PET in colour over the CT. Both are given in grey."""
    layer = pet.copy()
    layer.putpalette(np.hstack([HOT_METAL, _OPACITY]).tobytes(), "RGBA")
    return Image.alpha_composite(ct.convert("RGBA"), layer.convert("RGBA"))
