"""The encodings of a data set's text, where pydicom 3.0 alone would garble a name."""

from pydicom import Dataset, charset

from petpacs.config.selection.attributes import PARSER_ERRORS, texts

_ASCII = ("", "ISO 2022 IR 6")
_HIGH_BYTE_SETS = ("ISO 2022 IR 149", "ISO 2022 IR 58")

# It lacks Latin-9, and the name that some Korean scanners give their character set.
charset.python_encoding.update(
    {"ISO_IR 203": "iso8859_15", "ISO 2022 IR 203": "iso8859_15", "ISO_IR 149": "euc_kr"}
)
charset.CODES_TO_ENCODINGS[b"\x1b-b"] = "iso8859_15"
# It leaves GB 2312's escape sequence to Python's codec, which keeps it in the text.
charset.handled_encodings = ("iso2022_jp", "iso2022_jp_2")  # type: ignore[assignment]


def encodings_of(dataset: Dataset) -> list[str]:
    names = list(texts(dataset, "SpecificCharacterSet"))
    if len(names) == 2 and names[0] in _ASCII and names[1] in _HIGH_BYTE_SETS:
        # Scanners leave out the escape sequence, but a high byte can belong to no other set.
        del names[0]
    try:
        return charset.convert_encodings(names)
    except PARSER_ERRORS:
        return [charset.default_encoding]
