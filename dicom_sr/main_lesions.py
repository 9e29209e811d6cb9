"""The lesions that are shown one by one, where there are too many to show them all."""

from collections.abc import Sequence

from petpacs.dicom_sr.findings import Lesion

MOST_LISTED = 15
"""On the summary and among the bookmarks."""


def main_lesions(lesions: Sequence[Lesion], count: int = MOST_LISTED) -> list[Lesion]:
    """Those with the most uptake, and the hottest, which response criteria ask for.

    A fifth of the places is kept for uncertain uptake, which needs a physician's eye most.
    """
    certain = [lesion for lesion in lesions if not lesion.uncertain]
    uncertain = [lesion for lesion in lesions if lesion.uncertain]
    uncertain = uncertain[: max(count // 5, count - len(certain))]
    chosen = certain[: count - len(uncertain)]
    if len(chosen) > 1 and (hottest := max(certain, key=lambda each: each.suv_max)) not in chosen:
        chosen[-1] = hottest
    return chosen + uncertain
