"""The straight line from a frame's stored values to SUV, by the rules for its units."""

import math
from collections.abc import Sequence
from datetime import datetime

from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import named, number, quoted, stated, text
from petpacs.config.selection.units import QUANTITATIVE_UNITS, units_of
from petpacs.worker.images.series import Frame
from petpacs.worker.images.suv import body
from petpacs.worker.images.suv.decay import Decay
from petpacs.worker.images.suv.required import missing, private_text

_PHILIPS_SUV_FACTOR, _PHILIPS_BQML_FACTOR = 0x00, 0x09


def suv_scale(frame: Frame, scan_start: datetime | None) -> tuple[float, float]:
    """The slope and the intercept."""
    units = units_of(frame.attributes)
    if units.name not in QUANTITATIVE_UNITS:
        value = quoted(units.name) if units.name else "absent"
        raise RefusedError(
            f"SUV cannot be computed: {named(units.keyword)} is {value}.",
            "Send the attenuation-corrected reconstruction, in Bq/mL.",
        )
    slope, intercept = _mapped_line(units.mappings) if units.mappings else frame.rescale()
    factor = suv_factor(frame.attributes, units.name, units.suv_type, scan_start)
    return slope * factor, intercept * factor


def suv_factor(frame: Dataset, units: str, suv_type: str, scan_start: datetime | None) -> float:
    """The SUV of a value of 1 in these units."""
    match units:
        case "BQML":
            return 1000 * body.weight_kg(frame) / Decay(frame, scan_start).remaining_bq()
        case "GML" if suv_type in ("", "BW"):
            return 1
        case "GML":
            return body.weight_kg(frame) / body.normalising_mass_kg(frame, suv_type)
        case "CM2ML":
            return body.weight_kg(frame) / (10 * body.surface_area_m2(frame))
        case "CNTS":
            return _from_philips_counts(frame, scan_start)
    raise missing(frame, "Units")


def _from_philips_counts(frame: Dataset, scan_start: datetime | None) -> float:
    if to_bqml := _philips_factor(frame, _PHILIPS_BQML_FACTOR):
        return to_bqml * suv_factor(frame, "BQML", "", scan_start)
    if to_suv := _philips_factor(frame, _PHILIPS_SUV_FACTOR):
        if text(frame, "DecayCorrection") == "NONE":
            raise missing(frame, "Units", "DecayCorrection")
        return to_suv
    raise RefusedError(
        f"SUV cannot be computed: {stated(frame, 'Units')}, with neither Philips' Activity "
        "Concentration Scale Factor (7053,1009) nor its SUV Scale Factor (7053,1000).",
        "Send the series in Bq/mL, or with its private attributes.",
    )


def _philips_factor(frame: Dataset, offset: int) -> float | None:
    try:
        factor = float(private_text(frame, 0x7053, "Philips PET Private Group", offset))
    except ValueError:
        return None
    return factor if 0 < factor < math.inf else None


def _mapped_line(mappings: Sequence[Dataset]) -> tuple[float, float]:
    keywords = ("RealWorldValueSlope", "RealWorldValueIntercept")
    lines = {tuple(number(mapping, keyword) for keyword in keywords) for mapping in mappings}
    if len(lines) > 1:
        raise RefusedError(
            f"SUV cannot be computed: {named('RealWorldValueMappingSequence')} has several "
            "scales for one unit.",
            "Export the series with one slice in each file.",
        )
    slope, intercept = lines.pop()
    if slope is None or slope < 0 or intercept is None:
        raise missing(mappings[0], *keywords)
    return slope, intercept
