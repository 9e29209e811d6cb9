"""How lesions are shared out among the segments of the SEG and the groups of the SR."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

from petpacs.dicom_sr.findings import Lesion
from petpacs.dicom_sr.wording import NONE_SEGMENTED, name_lesion

MAX_SINGLE_LESIONS = 50
"""Lesions with higher numbers share a segment, which keeps widespread disease readable."""
MAX_SINGLE_FRAMES = 1000
"""A segment takes a whole frame for each slice that it touches, so long lesions share sooner."""


@dataclass(frozen=True)
class Segment:
    number: int
    lesions: tuple[Lesion, ...]
    """Consecutive, and either all uncertain or none. Empty only if the scan has no lesion."""

    @property
    def uncertain(self) -> bool:
        return any(lesion.uncertain for lesion in self.lesions)

    @property
    def label(self) -> str:
        match self.lesions:
            case [only]:
                return name_lesion(only)
            case [first, *_, last]:
                kind = "Uncertain uptake" if self.uncertain else "Lesions"
                return f"{kind} {first.number} to {last.number}"
        return f"Lesions: {NONE_SEGMENTED}"


def segments_of(
    lesions: Sequence[Lesion], region_frames: Iterable[NDArray[np.integer]]
) -> list[Segment]:
    """At least one, because a SEG cannot be without."""
    frame_counts = Counter(n for frame in region_frames for n in np.unique(frame[frame != 0]))
    totals = accumulate(frame_counts[lesion.number] for lesion in lesions[:MAX_SINGLE_LESIONS])
    single_count = max(1, sum(total <= MAX_SINGLE_FRAMES for total in totals))
    single, rest = lesions[:single_count], lesions[single_count:]
    groups: list[tuple[Lesion, ...]] = [(lesion,) for lesion in single]
    groups += [tuple(kind) for _, kind in groupby(rest, key=lambda lesion: lesion.uncertain)]
    return [Segment(number, group) for number, group in enumerate(groups or [()], start=1)]
