"""A patient's name, meaning "simulated patient", as the bytes of each character set."""

from typing import NamedTuple

from pydicom import DataElement, config


class Name(NamedTuple):
    character_set: str
    text: str
    encoded: bytes


def _plain(character_set, codec, text):
    return Name(character_set, text, text.encode(codec))


def _escaped(character_set, escape, codec, *components):
    """Each component names its character set anew, as the standard's examples do."""
    encoded = b"^".join(escape + each.encode(codec) for each in components)
    text = "SIMULATED^PATIENT=" + "^".join(components)
    return Name(character_set, text, b"SIMULATED^PATIENT=" + encoded)


NAMES = {
    "ASCII": _plain("", "ascii", "SIMULATED^PATIENT"),
    "Latin-1": _plain("ISO_IR 100", "latin-1", "SIMULÉ^Prüfkörper"),
    "Latin-2": _plain("ISO_IR 101", "iso8859_2", "SYMULOWANY^Ciało próbne"),
    "Latin-9": _plain("ISO_IR 203", "iso8859_15", "SIMULÉ^Cœur"),
    "Cyrillic": _plain("ISO_IR 144", "iso8859_5", "Модель^Пациента"),
    "Greek": _plain("ISO_IR 126", "iso8859_7", "Εικονικός^Ασθενής"),
    "Thai": _plain("ISO_IR 166", "tis_620", "จำลอง^ผู้ป่วย"),
    "UTF-8": _plain("ISO_IR 192", "utf-8", "SIMULATED^PATIENT=模擬^患者=모의^환자"),
    "GB18030": _plain("GB18030", "gb18030", "SIMULATED^PATIENT=模拟^患者"),
    # The second byte of 運 is a backslash, which otherwise parts two values.
    "GBK": _plain("GBK", "gbk", "SIMULATED^PATIENT=模擬^運行"),
    "GB 2312": _escaped("\\ISO 2022 IR 58", b"\x1b$)A", "gb2312", "模拟", "患者"),
    "Korean": _escaped("\\ISO 2022 IR 149", b"\x1b$)C", "euc_kr", "모의", "환자"),
    # Many Korean scanners name the character set alone, and write no escape.
    "bare Korean": _plain("ISO 2022 IR 149", "euc_kr", "모의^환자"),
    "misnamed Korean": _plain("ISO_IR 149", "euc_kr", "모의^환자"),
    "unescaped Korean": _plain("\\ISO 2022 IR 149", "euc_kr", "모의^환자"),
    "Japanese": _plain(
        "\\ISO 2022 IR 87", "iso2022_jp", "SIMULATED^PATIENT=模擬^患者=もぎ^かんじゃ"
    ),
    "katakana": Name(
        "ISO 2022 IR 13\\ISO 2022 IR 87",
        "ﾓｷﾞ^ｶﾝｼﾞｬ=模擬^患者",
        "ﾓｷﾞ^ｶﾝｼﾞｬ=".encode("shift_jis") + "模擬^患者".encode("iso2022_jp").replace(b"(B", b"(J"),
    ),
}


def give_name(image, name):
    image.add_new("SpecificCharacterSet", "CS", name.character_set)
    image.add(DataElement("PatientName", "PN", name.encoded, validation_mode=config.IGNORE))
    return image
