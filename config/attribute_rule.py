"""A phrase that an attribute must hold: the condition of clinical rules and of routes."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator
from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword

from petpacs.config.clinical.notation import words
from petpacs.config.record import Record
from petpacs.config.selection.attributes import items, text


def _checked_attribute(path: str) -> str:
    keywords = path.split(".")
    for keyword in keywords:
        if not keyword or tag_for_keyword(keyword) is None:
            raise ValueError(f"{keyword!r} is not a DICOM keyword such as StudyDescription")
    *outer, inner = (dictionary_VR(keyword) == "SQ" for keyword in keywords)
    if inner or not all(outer):
        raise ValueError(f"{path!r} is not a path such as ProcedureCodeSequence.CodeValue")
    return path


def _checked_words(phrase: str) -> str:
    if not words(phrase):
        raise ValueError(f"{phrase!r} holds no word")
    return phrase


Words = Annotated[str, AfterValidator(_checked_words)]


class AttributeRule(Record):
    attribute: Annotated[str, AfterValidator(_checked_attribute)]
    phrase: Words
    """Whole words, in either case."""
    unless: tuple[Words, ...] = ()

    def is_met_by(self, image: Dataset) -> bool:
        values = [_spaced(value) for value in _values(image, self.attribute)]

        def holds(phrase: str) -> bool:
            return any(_spaced(phrase) in value for value in values)

        return holds(self.phrase) and not any(map(holds, self.unless))


def _values(dataset: Dataset, path: str) -> Iterator[str]:
    keyword, _, rest = path.partition(".")
    if rest:
        for item in items(dataset, keyword):
            yield from _values(item, rest)
    else:
        yield text(dataset, keyword)


def _spaced(phrase: str) -> str:
    return f" {' '.join(words(phrase))} "
