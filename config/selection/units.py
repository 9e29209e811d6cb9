"""What a PET frame's values measure."""

from dataclasses import dataclass

from pydicom import Dataset

from petpacs.config.selection.attributes import first_item, items, text

QUANTITATIVE_UNITS = ("BQML", "GML", "CM2ML", "CNTS")

_MAPPED_UNITS = {
    "g/ml{SUVbw}": ("GML", "BW"),
    "Bq/ml": ("BQML", ""),
    "g/ml{SUVlbm}": ("GML", "LBM"),
    "g/ml{SUVlbm(James128)}": ("GML", "LBMJAMES128"),
    "g/ml{SUVlbm(Janma)}": ("GML", "LBMJANMA"),
    "g/ml{SUVibw}": ("GML", "IBW"),
    "cm2/ml{SUVbsa}": ("CM2ML", "BSA"),
}
"""A value mapping's units as Units and SUV Type, the most direct first."""


@dataclass(frozen=True)
class Units:
    name: str
    """One of `QUANTITATIVE_UNITS`, or whatever else the frame states."""
    suv_type: str = ""
    keyword: str = "Units"
    """The attribute that states them."""
    mappings: tuple[Dataset, ...] = ()
    """The value mappings that lead to them, in place of Rescale Slope and Intercept."""


def units_of(frame: Dataset) -> Units:
    suv_type = text(frame, "SUVType")
    if name := text(frame, "Units"):
        return Units(name, suv_type)
    keyword = "MeasurementUnitsCodeSequence"
    mappings = items(frame, "RealWorldValueMappingSequence")
    codes = [text(first_item(mapping, keyword), "CodeValue") for mapping in mappings]
    for code, (name, mapped_type) in _MAPPED_UNITS.items():
        pairs = zip(mappings, codes, strict=True)
        if own := tuple(mapping for mapping, each in pairs if each.casefold() == code.casefold()):
            return Units(name, mapped_type, keyword, own)
    rescale_type = text(frame, "RescaleType")
    if rescale_type in QUANTITATIVE_UNITS or (rescale_type and not codes):
        return Units(rescale_type, suv_type, "RescaleType")
    return Units(codes[0], keyword=keyword) if codes else Units("")
