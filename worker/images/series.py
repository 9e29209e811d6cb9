"""The files of one series as a stack of slices, whose pixels are decoded on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection import frames
from petpacs.config.selection.attributes import named, number, stated, text
from petpacs.config.selection.files import SEND_AGAIN, read_dicom
from petpacs.config.selection.stack import SizeLimit, Stack
from petpacs.worker.images.pixels import Pixels

_LARGEST_SCALE = 1e25
"""Times any stored value, this still fits in 32-bit floating point."""


@dataclass(frozen=True, eq=False)
class Frame:
    image: Dataset
    """The header of the file that holds this frame."""
    pixels: Pixels
    index: int
    attributes: Dataset
    """The image's attributes and this frame's own, all at the top level."""

    def rescale(self) -> tuple[float, float]:
        """Rescale Slope and Rescale Intercept."""
        slope, intercept = (number(self.attributes, f"Rescale{x}") for x in ("Slope", "Intercept"))
        if slope is None or slope < 0:
            raise RefusedError(f"A slice's {stated(self.attributes, 'RescaleSlope')}.", SEND_AGAIN)
        if intercept is None:
            raise RefusedError(
                f"A slice's {stated(self.attributes, 'RescaleIntercept')}.", SEND_AGAIN
            )
        return slope, intercept


Scale = Callable[[Frame], tuple[float, float]]
"""The slope and the intercept that give a frame's stored values their meaning."""


def read_series(paths: Sequence[Path], limit: SizeLimit) -> tuple[Stack, list[list[Frame]]]:
    """The stack, and the frames at each of its positions."""
    if not paths:
        raise RefusedError(f"The {limit.kind} series has no images.", SEND_AGAIN)
    found: list[Frame] = []
    positions_mm: list[frames.Point] = []
    layouts, distinct_mm = [], set()
    for path in paths:
        file = read_dicom(path)
        own = frames.frames_of(file.header)
        layouts.append(frames.layout_of(own))
        positions_mm += map(frames.position_of, own)
        distinct_mm.update(positions_mm[-len(own) :])
        limit.check(layouts[-1].rows, layouts[-1].columns, len(distinct_mm))
        pixels = Pixels(file)
        found += [Frame(file.header, pixels, index, each) for index, each in enumerate(own)]
    stack = Stack(frames.one_layout(layouts[0], layouts[1:]), positions_mm)
    return stack, [[found[index] for index in indices] for indices in stack.frames_at]


def read_slice(copies: Sequence[Frame], scale: Scale, out: NDArray[np.float32]) -> None:
    """The values at one position, where every frame must be an exact copy of the first."""
    _scaled(copies[0], scale, out)
    if not all(np.array_equal(out, _scaled(each, scale, out.copy())) for each in copies[1:]):
        kind = "CT" if text(copies[0].image, "Modality") == "CT" else "PET"
        raise RefusedError(
            f"The {kind} has {len(copies)} different images at one "
            f"{named('ImagePositionPatient')}, as a dynamic or gated series has.",
            "Send one static reconstruction in each series.",
        )


def _scaled(frame: Frame, scale: Scale, out: NDArray[np.float32]) -> NDArray[np.float32]:
    slope, intercept = scale(frame)
    if not (abs(slope) < _LARGEST_SCALE and abs(intercept) < _LARGEST_SCALE):
        raise frame.pixels.unreadable("scale to values that are not finite")
    np.copyto(out, frame.pixels.frame(frame.index), casting="unsafe")
    out *= np.float32(slope)
    out += np.float32(intercept)
    return out
