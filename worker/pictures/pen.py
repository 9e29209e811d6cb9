"""Smooth lines, which Pillow cannot draw by itself."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from petpacs.dicom_sr.palette import Rgb

_FINE = 2
_SMALLEST_OUTLINE_PX = 7


class Pen:
    """Draws on a clear, enlarged layer. Points are (x, y) in the final picture."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._layer = Image.new("RGBA", (size[0] * _FINE, size[1] * _FINE))
        self._draw = ImageDraw.Draw(self._layer)

    def ring(
        self, centre_px: NDArray[np.float64], radius_px: float, colour: Rgb, width_px: int = 2
    ) -> None:
        outer_px = radius_px + width_px / 2
        self._draw.circle(
            tuple(centre_px * _FINE), outer_px * _FINE, None, colour, width_px * _FINE
        )

    def outline(self, points_px: NDArray[np.float64], colour: Rgb) -> None:
        """One that would be too small to notice becomes a ring."""
        if np.ptp(points_px, axis=0).max() < _SMALLEST_OUTLINE_PX:
            self.ring(points_px.mean(axis=0), _SMALLEST_OUTLINE_PX / 2, colour)
        else:
            self.line(points_px, colour)

    def line(self, points_px: NDArray[np.float64], colour: Rgb, rim: Rgb | None = None) -> None:
        points = (points_px * _FINE).ravel().tolist()
        if rim:
            self._draw.line(points, rim, 3 * _FINE)
        self._draw.line(points, colour, 2 * _FINE)

    def pointer(
        self, start_px: NDArray[np.float64], tip_px: NDArray[np.float64], colour: Rgb
    ) -> None:
        """A thin line with a dot at its tip, to tell its target from what it passes over."""
        self._draw.line((np.append(start_px, tip_px) * _FINE).tolist(), colour, _FINE + 1)
        self._draw.circle(tuple(tip_px * _FINE), 3 * _FINE, colour)

    def print_on(self, picture: Image.Image) -> None:
        if used := self._layer.getbbox():
            left, top, right, bottom = (edge // _FINE for edge in used)
            box = (left * _FINE, top * _FINE, (right + 1) * _FINE, (bottom + 1) * _FINE)
            layer = self._layer.crop(box).reduce(_FINE)
            picture.paste(layer, (left, top), layer)
