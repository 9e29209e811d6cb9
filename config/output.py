"""The objects that petpacs adds to a study, and what their series are called."""

import re
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, AwareDatetime, Field, field_validator

from petpacs.config.record import Record


class ObjectKind(StrEnum):
    """Each kind is one series. Its files are `KIND.dcm`, or `KIND-01.dcm` and so on."""

    SUMMARY = "summary"
    EXCLUDED = "excluded"
    SUBTYPE = "subtype"
    LESIONS = "lesions"
    MIP = "mip"
    SEG = "seg"
    SR = "sr"
    BOOKMARKS = "bookmarks"
    REFUSAL = "not-processed"

    @classmethod
    def of_file(cls, name: str) -> Self:
        """Raises `ValueError` for a name or stem that is not a result's."""
        return cls(re.sub(r"(-\d+)?(\.dcm|\.png)?$", "", name))

    def stem(self, number: int = 1) -> str:
        return f"{self}-{number:02}" if self is ObjectKind.LESIONS else self.value

    @property
    def sop_class_uid(self) -> str:
        match self:
            case ObjectKind.SEG:
                return "1.2.840.10008.5.1.4.1.1.66.4"  # Segmentation
            case ObjectKind.SR | ObjectKind.BOOKMARKS:
                return "1.2.840.10008.5.1.4.1.1.88.34"  # Comprehensive 3D SR
            case ObjectKind.MIP:
                return "1.2.840.10008.5.1.4.1.1.7.4"  # Multi-frame True Color Secondary Capture
            case _:
                return "1.2.840.10008.5.1.4.1.1.7"  # Secondary Capture


def _checked_description(text: str) -> str:
    # The standard counts characters, but many receivers count bytes.
    if not (text.isprintable() and "\\" not in text and 0 < len(text.strip().encode()) <= 64):
        raise ValueError("a series description is one line of 1 to 64 bytes, with no backslash")
    return text.strip()


class SeriesLabel(Record):
    number: int = Field(ge=1, lt=2**31)
    description: Annotated[str, AfterValidator(_checked_description)]


_DEFAULT_SERIES = {
    kind: SeriesLabel(number=number, description=description)
    for kind, number, description in [
        (ObjectKind.SUMMARY, 9001, "petpacs summary (AI, not reviewed)"),
        (ObjectKind.EXCLUDED, 9002, "petpacs excluded uptake (AI, not reviewed)"),
        (ObjectKind.SUBTYPE, 9003, "petpacs lymphoma subtype (AI, not reviewed)"),
        (ObjectKind.LESIONS, 9004, "petpacs lesion views (AI, not reviewed)"),
        (ObjectKind.MIP, 9005, "petpacs rotating MIP (AI, not reviewed)"),
        (ObjectKind.SEG, 9010, "petpacs lesions (AI, not reviewed)"),
        (ObjectKind.SR, 9020, "petpacs measurements (AI, not reviewed)"),
        (ObjectKind.BOOKMARKS, 9021, "petpacs bookmarks (AI, not reviewed)"),
        (ObjectKind.REFUSAL, 9099, "petpacs NOT PROCESSED"),
    ]
}


class OutputSettings(Record):
    """Each job carries its own copy."""

    lesion_pages: int = Field(default=6, ge=0, le=50)
    """How many of the main lesions get a page of their own."""
    series: dict[ObjectKind, SeriesLabel] = _DEFAULT_SERIES

    @field_validator("series", mode="before")
    @classmethod
    def _over_defaults(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        series = {**_DEFAULT_SERIES, **given}
        for kind, default in _DEFAULT_SERIES.items():
            if isinstance(changes := series[kind], Mapping):
                series[kind] = {**dict(default), **changes}
        return series

    @field_validator("series")
    @classmethod
    def _distinct_numbers(
        cls, series: dict[ObjectKind, SeriesLabel]
    ) -> dict[ObjectKind, SeriesLabel]:
        ((number, count),) = Counter(label.number for label in series.values()).most_common(1)
        if count > 1:
            raise ValueError(f"{count} series have the number {number}, and each needs its own")
        return series


DEFAULT_OUTPUT = OutputSettings()


class EarlierResult(Record):
    """A result of the same study that a newer one replaces."""

    job_id: str
    """Its objects' UIDs are derived from this."""
    made_at: AwareDatetime
    refused: bool = False
    """Whether it was a NOT PROCESSED capture, which has no report to refer to."""
