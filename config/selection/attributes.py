"""Attributes as plain Python values, however loosely they were written.

A value that is absent, empty or malformed reads as nothing; `stated` quotes it for a message.
"""

import math
import re
import struct
import zlib
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache

from pydicom import Dataset
from pydicom.datadict import dictionary_description, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from petpacs.config.selection.elements import shared_tag

PARSER_ERRORS = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)
"""What pydicom raises on damaged bytes: it has no error type of its own for them."""

_ASCII_VRS = frozenset({"CS", "DA", "DS", "DT", "IS", "TM", "UI"})
_DATE = re.compile(r"((?:19|2\d)\d\d)[.-]?(\d\d)[.-]?(\d\d)")
_TIME = re.compile(r"(\d\d)(?::?(\d\d)(?::?(\d\d)(\.\d*)?)?)?")
_UTC_OFFSET = re.compile(r"([+-])(\d\d)(\d\d)$")
_LONGEST_QUOTE = 80
_ESCAPE = b"\x1b"


def texts(dataset: Dataset, keyword: str) -> tuple[str, ...]:
    tag, usual_vr = _dictionary_entry(keyword)
    try:
        element = dataset.get_item(tag)
        if element is None:
            return ()
        if isinstance(element, RawDataElement) and (plain := _plain(element, usual_vr)) is not None:
            return plain
        value = dataset[tag].value
    except PARSER_ERRORS:
        return ()
    return _stripped(value if isinstance(value, list | MultiValue) else [value])


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(texts(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    try:
        found = tuple(map(float, texts(dataset, keyword)))
    except ValueError:
        return ()
    return found if all(map(math.isfinite, found)) else ()


def number(dataset: Dataset, keyword: str) -> float | None:
    found = numbers(dataset, keyword)
    return found[0] if len(found) == 1 else None


def items(dataset: Dataset, key: str | BaseTag) -> Sequence[Dataset]:
    tag = _dictionary_entry(key)[0] if isinstance(key, str) else key
    try:
        element = dataset.get(tag)
    except PARSER_ERRORS:
        return ()
    return element.value if element is not None and element.VR == "SQ" else ()


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    found = items(dataset, keyword)
    return found[0] if found else Dataset()


def named(keyword: str) -> str:
    return f"{dictionary_description(keyword)} {Tag(keyword)}"


def stated(dataset: Dataset, keyword: str) -> str:
    """A clause such as `Units (0054,1001) is "PROPCNTS"`."""
    value = text(dataset, keyword)
    return f"{named(keyword)} is {quoted(value) if value else 'absent'}"


def quoted(value: str) -> str:
    return f'"{printable(value[:_LONGEST_QUOTE])}"'


def printable(value: str) -> str:
    """Without the control characters that a terminal would obey."""
    return value if value.isprintable() else "".join(c if c.isprintable() else "?" for c in value)


def parse_moment(day: str, time_of_day: str) -> datetime | None:
    """A DA and a TM value together."""
    day_match, clock = _DATE.fullmatch(day), parse_time(time_of_day)
    if not day_match or clock is None:
        return None
    try:
        return datetime.combine(date(*map(int, day_match.groups())), clock)
    except ValueError:
        return None


def parse_time(value: str) -> time | None:
    if not (match := _TIME.fullmatch(value)):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if hour > 23 or minute > 59 or second > 60:
        return None
    return time(hour, minute, min(second, 59), int((match[4] or ".")[1:7].ljust(6, "0")))


def parse_date_time(value: str, local_offset: timedelta | None = None) -> datetime | None:
    """A DT value that has a time of day, on the local clock if both offsets from UTC are known."""
    moment = parse_moment(value[:8], _UTC_OFFSET.sub("", value[8:]))
    offset = parse_utc_offset(value)
    if moment is None or offset is None or local_offset is None:
        return moment
    return moment - offset + local_offset


def parse_utc_offset(value: str) -> timedelta | None:
    if not (match := _UTC_OFFSET.search(value)):
        return None
    return int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3]))


@cache
def _dictionary_entry(keyword: str) -> tuple[BaseTag, str]:
    return shared_tag(int(Tag(keyword))), dictionary_VR(keyword)


def _plain(element: RawDataElement, usual_vr: str) -> tuple[str, ...] | None:
    """A value that needs no character set. pydicom is slower, and logs the values it dislikes."""
    vr, value = usual_vr if element.VR in (None, "UN") else element.VR, element.value or b""
    if vr in _ASCII_VRS or (vr in ("LO", "SH") and value.isascii() and _ESCAPE not in value):
        return _stripped(value.decode("latin-1").split("\\"))
    if vr == "US" and len(value) == 2:
        return (str(int.from_bytes(value, "little" if element.is_little_endian else "big")),)
    return None


def _stripped(values: Iterable[object]) -> tuple[str, ...]:
    found = tuple(["" if each is None else str(each).strip(" \0") for each in values])
    return found if any(found) else ()
