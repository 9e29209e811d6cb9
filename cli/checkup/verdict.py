"""The outcome of one check."""

from enum import StrEnum
from typing import NamedTuple


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"


class Verdict(NamedTuple):
    health: Health
    words: str
    """What was seen and, unless all is well, what to do."""
