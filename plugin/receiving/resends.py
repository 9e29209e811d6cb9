"""Telling an image that came again from one that was corrected.

A scanner and a PACS seldom send the same bytes: the transfer syntax and the lengths differ.
"""

from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.tag import BaseTag, Tag

from petpacs.config.selection.attributes import PARSER_ERRORS

_PIXEL_DATA = Tag("PixelData")
# What compression adds or changes besides the pixels.
_OF_THE_ENCODING = frozenset(
    map(
        Tag,
        [
            "DerivationDescription",
            "DerivationCodeSequence",
            "ExtendedOffsetTable",
            "ExtendedOffsetTableLengths",
            "DataSetTrailingPadding",
        ],
    )
)


def is_same_image(stored: Path, content: bytes) -> bool:
    """False wherever there is doubt, which costs only a second analysis."""
    try:
        old, new = dcmread(stored), dcmread(BytesIO(content))
        return _same_attributes(old, new) and _same_pixels(old, new)
    except PARSER_ERRORS:
        return False


def _same_attributes(old: Dataset, new: Dataset) -> bool:
    return _tags(old) == _tags(new) and all(_same_value(old, new, tag) for tag in _tags(old))


def _tags(dataset: Dataset) -> set[BaseTag]:
    """Element 0 is a group's length."""
    return {tag for tag in dataset.keys() if tag.element} - _OF_THE_ENCODING - {_PIXEL_DATA}  # noqa: SIM118


def _same_value(old: Dataset, new: Dataset, tag: BaseTag) -> bool:
    # The bytes first, because implicit VR loses the types of private attributes.
    if (old.get_item(tag).value or None) == (new.get_item(tag).value or None):
        return True
    one, other = old[tag], new[tag]
    if one.VR == other.VR == "SQ":
        return len(one.value) == len(other.value) and all(
            map(_same_attributes, one.value, other.value)
        )
    return bool(one.value == other.value)


def _same_pixels(old: Dataset, new: Dataset) -> bool:
    if old.get("PixelData") == new.get("PixelData"):
        return True
    return np.array_equal(old.pixel_array, new.pixel_array)
