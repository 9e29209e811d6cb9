"""Splits a DICOM stream into its top-level elements, which pydicom decodes when they are used.

pydicom's own reader builds each sequence of undefined length that it passes, which takes most of
its time on a scanner's files. It also returns what it has got when a file ends early.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from os import SEEK_END
from typing import BinaryIO

from pydicom import Dataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

MAX_ELEMENTS = 5_000_000
MAX_NESTING = 32

shared_tag = lru_cache(maxsize=8192)(BaseTag)
"""Tags compare in Python, which a dictionary skips when the key is the very same object."""

_UNDEFINED_LENGTH = 0xFFFFFFFF
_PIXEL_DATA = 0x7FE00010
_ITEM_GROUP = 0xFFFE
_DELIMITERS = (0xFFFEE00D, 0xFFFEE0DD)
_VRS = {vr.encode(): vr.value for vr in STANDARD_VR}
_LONG_VRS = frozenset(vr.value for vr in EXPLICIT_VR_LENGTH_32)

_Head = tuple[int, str | None, int, int]
"""An element's tag, VR and length, and where its value starts."""


class TooComplexError(ValueError):
    """The stream exceeds `MAX_ELEMENTS` or `MAX_NESTING`."""


@dataclass(frozen=True)
class Span:
    start: int
    length: int | None
    """None where the stream ends before the value does."""


def has_explicit_vr(start: bytes) -> bool:
    """Told from a data set's first six bytes, because some files name the wrong syntax."""
    return start[4:6] in _VRS


def split(
    file: BinaryIO, *, explicit_vr: bool, little_endian: bool, last_tag: int = _PIXEL_DATA
) -> tuple[Dataset, Span | None]:
    """The elements up to `last_tag`, and the place of Pixel Data, which stay in the file.

    Raises `EOFError` if the stream ends within any other element.
    """
    end, size = file.tell(), file.seek(0, SEEK_END)
    heads = _heads(file, end, size, explicit_vr, little_endian)
    elements: dict[BaseTag, RawDataElement | DataElement] = {}
    pixels, implicit_vr = None, not explicit_vr
    for number, vr, length, start in heads:
        if number == _PIXEL_DATA <= last_tag:
            pixels = Span(start, _length_of_pixels(heads, start, length, size))
        if number > last_tag or pixels:
            break
        if length == _UNDEFINED_LENGTH:
            vr, length = "SQ", _end_of_items(heads) - start
        if (end := start + length) > size:
            raise EOFError
        file.seek(start)
        tag, value = shared_tag(number), file.read(length)
        elements[tag] = RawDataElement(tag, vr, length, value, start, implicit_vr, little_endian)
    file.seek(end)
    return Dataset(elements), pixels


def _heads(
    file: BinaryIO, position: int, size: int, explicit_vr: bool, little_endian: bool
) -> Iterator[_Head]:
    """Steps over each value of known length, and into each of undefined length."""
    order = "<" if little_endian else ">"
    unpack_head = struct.Struct(f"{order}HH2sH").unpack_from
    unpack_length = struct.Struct(f"{order}L").unpack_from
    vrs = _VRS if explicit_vr else {}
    for _ in range(MAX_ELEMENTS):
        if position >= size:
            return
        file.seek(position)
        head = file.read(12)
        try:
            group, element, vr_bytes, length = unpack_head(head)
            # Even an explicit data set holds implicit elements, in a sequence of unknown VR.
            vr = None if group == _ITEM_GROUP else vrs.get(vr_bytes)
            if vr is None:
                (length,) = unpack_length(head, 4)
            elif vr in _LONG_VRS:
                (length,) = unpack_length(head, 8)
                position += 4
        except struct.error:
            raise EOFError from None
        if not (group or element or length):
            raise EOFError  # An interrupted copy can leave zeros in place of the rest.
        position += 8
        yield group << 16 | element, vr, length, position
        if length != _UNDEFINED_LENGTH:
            position += length
    raise TooComplexError


def _end_of_items(heads: Iterator[_Head]) -> int:
    """Where the delimiter of the value that was just entered begins."""
    depth = 1
    for tag, _, length, start in heads:
        if tag in _DELIMITERS:
            depth -= 1
            if not depth:
                return start - 8
        elif length == _UNDEFINED_LENGTH:
            depth += 1
            if depth > 2 * MAX_NESTING:  # A sequence and its item are one level.
                raise TooComplexError
    raise EOFError


def _length_of_pixels(heads: Iterator[_Head], start: int, length: int, size: int) -> int | None:
    if length != _UNDEFINED_LENGTH:
        return length if start + length <= size else None
    try:
        return _end_of_items(heads) - start
    except EOFError:
        return None
