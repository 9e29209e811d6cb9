import struct
from io import BytesIO
from pathlib import Path

import pydicom
import pytest

from petpacs.config.errors import RefusedError
from petpacs.config.selection import elements
from petpacs.config.selection.attributes import first_item, text
from petpacs.config.selection.files import read_dicom

SAMPLES = Path(pydicom.__file__).parent / "data"
"""Odd and broken files from many systems, which pydicom has collected."""
REFUSED_SAMPLES = {"rtplan_truncated.dcm": "cut short", "no_meta.dcm": "not DICOM"}
IN_GROUP_1 = {"meta_missing_tsyntax.dcm", "nested_priv_SQ.dcm"}
"""All their attributes are in a group that the standard forbids."""
STUDY_DATE = struct.pack("<HH2sH", 0x08, 0x20, b"DA", 8) + b"20240115"
OPENING = struct.pack("<HH2sHLHHL", 0x08, 0x1140, b"SQ", 0, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
CLOSING = struct.pack("<HHLHHL", 0xFFFE, 0xE00D, 0, 0xFFFE, 0xE0DD, 0)


def assert_agrees_with_pydicom(path):
    expected = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    del expected[0x7FE00000:]
    header = read_dicom(path).header
    del header[0x7FE00000:]
    assert list(header.iterall()) == list(expected.iterall())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*_files/*.dcm")), ids=lambda path: path.name)
def test_samples_read_as_pydicom_reads_them(path):
    if path.name in REFUSED_SAMPLES:
        with pytest.raises(RefusedError, match=REFUSED_SAMPLES[path.name]):
            read_dicom(path)
    elif path.name in IN_GROUP_1:
        assert not read_dicom(path).header
    else:
        assert_agrees_with_pydicom(path)


@pytest.mark.parametrize("name", ["ccth-cervix", "sts-001-raw", "nsclc-r01-005"])
def test_real_files_read_as_pydicom_reads_them(name, real_data):
    paths = sorted(real_data(name).rglob("*.dcm"))
    small = {path.parent: path for path in paths if path.stat().st_size < 600_000}
    assert small
    for path in small.values():
        assert_agrees_with_pydicom(path)


def test_nesting_is_limited():
    def nested(depth):
        return BytesIO(OPENING * depth + STUDY_DATE + CLOSING * depth)

    item = read_dicom(nested(elements.MAX_NESTING)).header
    for _ in range(elements.MAX_NESTING):
        item = first_item(item, "ReferencedImageSequence")
    assert text(item, "StudyDate") == "20240115"
    with pytest.raises(RefusedError, match="nested over 32 deep"):
        read_dicom(nested(elements.MAX_NESTING + 1))


def test_the_number_of_attributes_is_limited(monkeypatch):
    monkeypatch.setattr(elements, "MAX_ELEMENTS", 1000)
    with pytest.raises(RefusedError, match="over 1,000 attributes"):
        read_dicom(BytesIO(STUDY_DATE * 1001))


@pytest.mark.parametrize(
    "ending",
    [
        bytes(10**6),
        OPENING + STUDY_DATE,
        STUDY_DATE[:5],
        STUDY_DATE[:-1],
        OPENING[:8] + b"\xf0" * 4,
    ],
    ids=["zeros", "open sequence", "in a tag", "in a value", "4 GB claimed"],
)
def test_a_header_that_ends_early_is_refused(ending):
    with pytest.raises(RefusedError, match="cut short"):
        read_dicom(BytesIO(STUDY_DATE + ending))
