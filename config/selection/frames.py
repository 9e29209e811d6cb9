"""The slices in one image, and where they lie. Multi-frame images read like classic ones."""

import math
from datetime import datetime, timedelta

from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.record import Record
from petpacs.config.selection import attributes
from petpacs.config.selection.attributes import first_item, items, numbers, stated, text
from petpacs.config.selection.files import SEND_AGAIN

Point = tuple[float, float, float]

MAX_SLICES = 8000

_FARTHEST_MM = 1e5
_PIXEL_SPACING_RANGE_MM = (0.01, 100)
_COSINE_TOLERANCE = 2e-3


class Layout(Record):
    """What the slices of one volume have in common."""

    rows: int
    columns: int
    pixel_spacing_mm: tuple[float, ...]
    orientation: tuple[float, ...]

    def matches(self, other: "Layout") -> bool:
        pairs = zip(
            self.pixel_spacing_mm + self.orientation,
            other.pixel_spacing_mm + other.orientation,
            strict=True,
        )
        return (self.rows, self.columns) == (other.rows, other.columns) and all(
            abs(ours - theirs) < _COSINE_TOLERANCE for ours, theirs in pairs
        )


def frames_of(image: Dataset) -> list[Dataset]:
    """Each frame's attributes, with those of its functional groups brought to the top level."""
    count = attributes.number(image, "NumberOfFrames") or 1
    if count > MAX_SLICES:
        raise RefusedError(
            f"{stated(image, 'NumberOfFrames')}, over the limit of {MAX_SLICES:,}.",
            "Send one static reconstruction, with thicker slices.",
        )
    per_frame = items(image, "PerFrameFunctionalGroupsSequence")
    if count != max(len(per_frame), 1):
        raise RefusedError(
            f"{stated(image, 'NumberOfFrames')}, but the image describes "
            f"{max(len(per_frame), 1)} of them.",
            "Export the series with one slice in each file.",
        )
    if not per_frame:
        return [image]
    shared = _overlaid(image, first_item(image, "SharedFunctionalGroupsSequence"))
    return [_overlaid(shared, groups) for groups in per_frame]


def layout_of(frames: list[Dataset]) -> Layout:
    first, *others = map(_layout, frames)
    return one_layout(first, others)


def one_layout(first: Layout, others: list[Layout]) -> Layout:
    if not all(map(first.matches, others)):
        raise RefusedError(
            "The slices differ in Rows, Columns, Pixel Spacing or Image Orientation (Patient).",
            "Send one volume in each series.",
        )
    return first


def position_of(frame: Dataset) -> Point:
    match numbers(frame, "ImagePositionPatient"):
        case (x, y, z) if math.hypot(x, y, z) < _FARTHEST_MM:
            return x, y, z
    raise _unplaced(frame, "ImagePositionPatient")


def acquired_at(frame: Dataset) -> datetime | None:
    """When the frame's acquisition began, on the scanner's clock."""
    if own := text(frame, "FrameAcquisitionDateTime"):
        return attributes.parse_date_time(own, local_utc_offset(frame))
    day = text(frame, "AcquisitionDate") or text(frame, "SeriesDate") or text(frame, "StudyDate")
    return attributes.parse_moment(day, text(frame, "AcquisitionTime")) or (
        attributes.parse_date_time(text(frame, "AcquisitionDateTime"), local_utc_offset(frame))
    )


def local_utc_offset(frame: Dataset) -> timedelta | None:
    for keyword in ("TimezoneOffsetFromUTC", "AcquisitionDateTime", "DecayCorrectionDateTime"):
        if (offset := attributes.parse_utc_offset(text(frame, keyword))) is not None:
            return offset
    return None


def _overlaid(base: Dataset, groups: Dataset) -> Dataset:
    macros = [item for tag in list(groups.keys()) for item in items(groups, tag)[:1]]
    # Dataset.items() yields elements undecoded, so only those that are used cost any time.
    elements = {tag: each for layer in (base, groups, *macros) for tag, each in layer.items()}
    return Dataset(elements)


def _layout(frame: Dataset) -> Layout:
    rows, columns = (int(attributes.number(frame, key) or 0) for key in ("Rows", "Columns"))
    spacing_mm = numbers(frame, "PixelSpacing")
    orientation = numbers(frame, "ImageOrientationPatient")
    finest_mm, coarsest_mm = _PIXEL_SPACING_RANGE_MM
    if rows < 1 or columns < 1:
        raise _unplaced(frame, "Rows" if rows < 1 else "Columns")
    if len(spacing_mm) != 2 or not all(finest_mm <= each <= coarsest_mm for each in spacing_mm):
        raise _unplaced(frame, "PixelSpacing")
    if len(orientation) != 6 or not _is_orthonormal(orientation[:3], orientation[3:]):
        raise _unplaced(frame, "ImageOrientationPatient")
    return Layout(rows=rows, columns=columns, pixel_spacing_mm=spacing_mm, orientation=orientation)


def _is_orthonormal(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    errors = (math.hypot(*first) - 1, math.hypot(*second) - 1, math.dist(first, second) - 2**0.5)
    return all(abs(error) < 5 * _COSINE_TOLERANCE for error in errors)


def _unplaced(frame: Dataset, keyword: str) -> RefusedError:
    return RefusedError(f"A slice cannot be placed: its {stated(frame, keyword)}.", SEND_AGAIN)
