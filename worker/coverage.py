"""Warnings that the scan may not show all of the disease."""

from collections.abc import Iterator, Sequence

import numpy as np

from petpacs.dicom_sr.findings import Lesion
from petpacs.worker.images.volume import Volume

_SHORTEST_BODY_MM = 500
"""Any scan from skull base to thigh is longer, except a small child's."""
_MOST_NAMED = 10


def coverage_warnings(regions: Volume[np.int32], lesions: Sequence[Lesion]) -> Iterator[str]:
    upright = regions.oriented()
    length_mm = upright.grid.shape[0] * upright.grid.spacing_mm[0]
    if length_mm < _SHORTEST_BODY_MM:
        yield f"The PET is only {length_mm / 10:.0f} cm long, so the totals are of that part alone."

    at_the_ends = set(np.unique(upright.voxels[[0, -1]]))
    cut = [
        str(each.number) for each in lesions if each.number in at_the_ends and not each.uncertain
    ]
    if len(cut) == 1:
        yield f"Lesion {cut[0]} reaches an end of the scan, and may be larger than measured."
    elif cut:
        which = f"Lesions {', '.join(cut)}" if len(cut) <= _MOST_NAMED else f"{len(cut)} lesions"
        yield f"{which} reach an end of the scan, and may be larger than measured."
