"""The injection that a PET frame shows."""

from collections.abc import Sequence
from functools import lru_cache

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from petpacs.config.selection.attributes import items, number, texts

INJECTIONS = "RadiopharmaceuticalInformationSequence"

_TAG = Tag(INJECTIONS)
_LARGEST_SHARED_BYTES = 2**14


def injection_of(frame: Dataset) -> Dataset:
    return next(iter(injections_of(frame)), None) or Dataset()


def injections_of(frame: Dataset) -> Sequence[Dataset]:
    """An enhanced frame says which of several is its own. Items with no dose come last."""
    raw = frame.get_item(_TAG)
    if isinstance(raw, RawDataElement) and raw.length < _LARGEST_SHARED_BYTES:
        found = _decoded(raw._replace(value_tell=0), texts(frame, "SpecificCharacterSet"))
    else:
        found = items(frame, INJECTIONS)
    if len(found) < 2:
        return found
    if (agent := number(frame, "RadiopharmaceuticalAgentNumber")) is not None:
        found = [each for each in found if number(each, "RadiopharmaceuticalAgentNumber") == agent]
    return sorted(found, key=lambda each: not number(each, "RadionuclideTotalDose"))


@lru_cache(maxsize=8)
def _decoded(raw: RawDataElement, character_set: tuple[str, ...]) -> Sequence[Dataset]:
    """Each slice repeats these bytes, and decoding them is a third of the work of reading it."""
    holder = Dataset({raw.tag: raw})
    holder.SpecificCharacterSet = list(character_set)
    return items(holder, INJECTIONS)
