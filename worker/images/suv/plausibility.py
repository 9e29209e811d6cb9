"""Signs that values are not the SUVs they claim to be, or were scaled by a slip at the console."""

import numpy as np
from numpy.typing import NDArray

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import named
from petpacs.dicom_sr.findings import PetSeriesUsed

# Urine can pass SUV 100, but never fills a fiftieth of a scan. In Bq/mL any tissue does.
_HOT_SUV, _HOT_SHARE = 100, 0.02
_COLDEST_MAXIMUM_SUV, _LARGEST_SUV = 0.1, 1e6
_BLANK_SUV = 1e-6


def is_too_hot(suv: NDArray[np.float32]) -> bool:
    hot = sum(int(np.count_nonzero(plane > _HOT_SUV)) for plane in suv)
    return hot > _HOT_SHARE * suv.size


def check_is_suv(suv: NDArray[np.float32]) -> None:
    """A scan that is far too cold would pass for one without disease."""
    lowest, highest = suv.min(), suv.max()
    if highest < _COLDEST_MAXIMUM_SUV or max(highest, -lowest) > _LARGEST_SUV:
        flaw = f"The PET's SUVs run from {lowest:.3g} to {highest:.3g}"
    elif is_too_hot(suv):
        flaw = f"Over {_HOT_SHARE:.0%} of the PET is above SUV {_HOT_SUV}"
    else:
        return
    raise RefusedError(
        f"{flaw}, which no patient can give.",
        f"Check its {named('Units')}, {named('RescaleSlope')}, weight and dose.",
    )


def unusual_values(series: PetSeriesUsed) -> list[str]:
    """A slip such as a dose in mCi scales every SUV."""
    usual_ranges = (
        ("weight", series.weight_kg, 20, 250, "kg"),
        ("dose", series.dose_mbq, 30, 1000, "MBq"),
        ("uptake time", series.uptake_time_min, 20, 240, "min"),
    )
    return [
        f"The {name} of {value:.3g} {unit} is unusual: check it before relying on SUV."
        for name, value, lowest, highest, unit in usual_ranges
        if value is not None and not lowest <= value <= highest
    ]


def blank_slices(suv: NDArray[np.float32]) -> list[str]:
    """Those at either end are padding, but one between others has lost its values."""
    filled = np.flatnonzero([plane.max() > _BLANK_SUV for plane in suv])
    if count := np.ptp(filled) + 1 - len(filled):
        return [f"The PET is blank in {count} of its inner slices, so uptake may be missing."]
    return []
