"""One MIP in inverse grey, with its side marks, outlines and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.measure import find_contours

from petpacs.dicom_sr import palette
from petpacs.dicom_sr.findings import LiverReference
from petpacs.dicom_sr.font import font
from petpacs.dicom_sr.palette import Rgb
from petpacs.worker.pictures.blocks import WHITE
from petpacs.worker.pictures.pen import Pen
from petpacs.worker.pictures.projection import Mip

_HEADER_PX = 36
INK: Rgb = (70, 75, 82)

_LABEL_GAP_PX = 4
_SMALLEST_HOLE_PIXELS = 12
_DEEPEST_TINT = 0.55
"""The uptake under the most attention stays in view."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Voxels to outline."""

    positions_mm: NDArray[np.float64]
    colour: Rgb
    label: Image.Image | None = None


@dataclass(frozen=True, eq=False)
class Plate:
    mip: Mip
    black_suv: float
    marks: Sequence[Mark] = ()
    """Later marks are drawn over earlier ones."""
    liver: LiverReference | None = None
    attention: NDArray[np.float32] | None = None
    """From 0 to 1, for each of the MIP's pixels."""

    @property
    def gutter_px(self) -> int:
        """The room for labels on each side. On the body, they would hide uptake."""
        return max((label.width + _LABEL_GAP_PX for label in self._labels), default=0)

    def draw(self, px_per_mm: float) -> Image.Image:
        height_px, width_px = np.maximum(np.rint(self.mip.size_mm * px_per_mm), 1).astype(int)
        pitch_px = max((label.height for label in self._labels), default=0) + _LABEL_GAP_PX
        size = (
            width_px + 2 * self.gutter_px,
            _HEADER_PX + max(height_px, ceil(len(self._labels) / 2) * pitch_px),
        )
        corner_px = np.array([self.gutter_px, _HEADER_PX])
        scale_px = np.array([width_px, height_px]) / self.mip.suv.shape[::-1]

        def to_px(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.asarray(corner_px + (pixels[..., ::-1] + 0.5) * scale_px)

        plate = Image.new("RGB", size, WHITE)
        plate.paste(self._tinted(self._inverse_grey((width_px, height_px))), tuple(corner_px))
        self._draw_header(plate)
        if not self.marks and not self.liver and self.attention is None:
            return plate

        pen = Pen(size)
        if self.attention is not None:
            for outline in find_contours(self.attention, 0.5):
                pen.outline(to_px(outline), palette.ATTENTION)
        if self.liver:
            centre_px = to_px(self.mip.locate(self.liver.centre_lps_mm))
            radius_px = self.liver.diameter_mm / 2 * px_per_mm
            pen.ring(centre_px, radius_px, WHITE, width_px=6)
            pen.ring(centre_px, radius_px, palette.LIVER, width_px=4)
        labelled = []
        for mark in self.marks:
            outlines_px = [to_px(outline) for outline in self._outlines(mark)]
            for outline_px in outlines_px:
                pen.outline(outline_px, mark.colour)
            if mark.label:
                labelled.append((mark.label, mark.colour, max(outlines_px, key=len)))

        places = _match(self._slots_px(size, pitch_px), [outline for *_, outline in labelled])
        for (label, colour, _), (slot_px, target_px) in zip(labelled, places, strict=True):
            pen.pointer(slot_px, target_px, colour)
            x, y = slot_px.astype(int)
            left = x - label.width if x < size[0] / 2 else x
            plate.paste(label, (left, y - label.height // 2), label)
        pen.print_on(plate)
        return plate

    def fitted(self, size_px: tuple[int, int]) -> Image.Image:
        """As large as fits, in the middle of a white picture of this size."""
        room_px = np.array([size_px[1] - _HEADER_PX, size_px[0] - 2 * self.gutter_px])
        plate = self.draw((room_px / self.mip.size_mm).min())
        picture = Image.new("RGB", size_px, WHITE)
        picture.paste(plate, ((size_px[0] - plate.width) // 2, (size_px[1] - plate.height) // 2))
        return picture

    @property
    def _labels(self) -> list[Image.Image]:
        return [mark.label for mark in self.marks if mark.label]

    def _inverse_grey(self, size: tuple[int, int]) -> Image.Image:
        suv = Image.fromarray(np.ascontiguousarray(self.mip.suv))
        # Bilinear cannot overshoot, so it shows no uptake that is not there.
        shares = np.asarray(suv.resize(size, Image.Resampling.BILINEAR)) / self.black_suv
        return Image.fromarray(np.rint(255 * (1 - shares.clip(0, 1))).astype(np.uint8))

    def _tinted(self, grey: Image.Image) -> Image.Image:
        if self.attention is None:
            return grey
        depth = Image.fromarray(np.rint(255 * _DEEPEST_TINT * self.attention).astype(np.uint8))
        tinted = grey.convert("RGB")
        tinted.paste(palette.ATTENTION, mask=depth.resize(grey.size, Image.Resampling.BILINEAR))
        return tinted

    def _draw_header(self, plate: Image.Image) -> None:
        draw, y = ImageDraw.Draw(plate), _HEADER_PX / 2 - 4
        left, right = self.mip.view.side_marks
        middle, body_px = plate.width / 2, plate.width - 2 * self.gutter_px
        draw.text((middle - 0.38 * body_px, y), left, INK, font(24, bold=True), "mm")
        draw.text((middle + 0.38 * body_px, y), right, INK, font(24, bold=True), "mm")
        if font(18).getlength(self.mip.view.name) + 30 < 0.76 * body_px:
            draw.text((middle, y), self.mip.view.name, INK, font(18), "mm")

    def _outlines(self, mark: Mark) -> list[NDArray[np.float64]]:
        shadow = self.mip.showing(mark.positions_mm, np.float32(1)).suv
        outlines = find_contours(np.pad(shadow, 1), 0.4, "high", positive_orientation="high")
        # The outline of a small hole would look like one more lesion.
        return [o - 1 for o in outlines if not -_SMALLEST_HOLE_PIXELS < _signed_area(o) < 0]

    def _slots_px(self, size: tuple[int, int], pitch_px: int) -> NDArray[np.float64]:
        """Where a label's inner edge may be, far enough apart that no two labels touch."""
        sides = (self.gutter_px - _LABEL_GAP_PX, size[0] - self.gutter_px + _LABEL_GAP_PX)
        tops = range(_HEADER_PX, size[1] - pitch_px + 1, pitch_px)
        return np.array([(x, top + pitch_px / 2) for x in sides for top in tops])


def _signed_area(outline: NDArray[np.float64]) -> float:
    """Negative for the outline of a hole."""
    rows, columns = outline.T
    return float(rows[:-1] @ columns[1:] - rows[1:] @ columns[:-1]) / 2


def _match(
    slots_px: NDArray[np.float64], outlines_px: Sequence[NDArray[np.float64]]
) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """A slot for each outline, and the point of the outline that is nearest to it.

    The lines between them are together as short as can be, so no two of them cross.
    """
    if not outlines_px:
        return []
    distances = [cdist(slots_px, outline_px) for outline_px in outlines_px]
    _, chosen = linear_sum_assignment([to_outline.min(axis=1) for to_outline in distances])
    return [
        (slots_px[slot], outline_px[to_outline[slot].argmin()])
        for slot, outline_px, to_outline in zip(chosen, outlines_px, distances, strict=True)
    ]
