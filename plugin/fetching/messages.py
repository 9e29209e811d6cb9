"""A request for a study, and what became of it. `petpacs fetch` needs no more than these."""

import re
from datetime import datetime
from typing import Literal, Self

from pydantic import field_validator, model_validator

from petpacs.config.record import Record

UID = re.compile(r"[0-9][0-9A-Za-z.-]{0,127}")
"""Wider than the standard, as archives are, but safe in a URL and free of wildcards."""


class FetchRequest(Record):
    study_uid: str | None = None
    accession_number: str | None = None
    source: str | None = None
    """Needed where there are several."""

    @field_validator("study_uid")
    @classmethod
    def _is_a_uid(cls, text: str | None) -> str | None:
        if text is not None and not UID.fullmatch(text := text.strip()):
            raise ValueError("a study's UID is digits and dots, as in 1.2.840.1234")
        return text

    @field_validator("accession_number")
    @classmethod
    def _names_one_study(cls, text: str | None) -> str | None:
        if text is not None and not (
            re.fullmatch(r"[^*?\\,]{1,64}", text := text.strip()) and text.isprintable()
        ):
            raise ValueError("an accession number has 1 to 64 characters, and none of * ? \\ ,")
        return text

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if (self.study_uid is None) == (self.accession_number is None):
            raise ValueError("give either a study's UID or its accession number")
        return self


class FetchReport(Record):
    id: str
    source: str
    study_uid: str | None
    accession_number: str | None
    polled: bool
    created_at: datetime
    state: Literal["waiting", "running", "done", "failed"]
    images: int
    """In the series that have arrived whole."""
    problem: str | None
    """Why it failed, or what holds it up."""
