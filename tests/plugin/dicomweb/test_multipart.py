import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from petpacs.config.errors import RefusedError
from petpacs.plugin.dicomweb.multipart import Splitter, TooLargeError, boundary_of
from tests.support.web import multipart

NEAR_MISSES = st.lists(st.sampled_from([b"\r\n", b"--", b"edg", b"x", b"\0", b"-"]), max_size=12)


@given(st.lists(NEAR_MISSES.map(b"".join), max_size=4), st.integers(1, 40))
@settings(derandomize=True, deadline=None)
def test_the_parts_do_not_depend_on_how_the_body_is_cut(parts, size):
    body = b"A preamble\r\n" + multipart(*parts) + b"An epilogue"
    splitter = Splitter(b"edge", 1)

    chunks = [body[start : start + size] for start in range(0, len(body), size)]

    assert [part for chunk in chunks for part in splitter.feed(chunk)] == parts
    assert splitter.finished


def test_a_part_needs_no_headers():
    assert list(Splitter(b"e", 1).feed(b"--e \r\n\r\ncontent\r\n--e--")) == [b"content"]


def test_a_part_without_a_blank_line_is_refused():
    with pytest.raises(RefusedError, match="no blank line"):
        list(Splitter(b"e", 1).feed(b"--e\r\ncontent\r\n--e--"))


def test_a_part_is_refused_as_soon_as_it_is_too_large():
    splitter = Splitter(b"e", 1)
    assert list(splitter.feed(b"--e\r\n\r\n" + bytes(900_000))) == []
    with pytest.raises(TooLargeError):
        list(splitter.feed(bytes(200_000)))


@pytest.mark.parametrize(
    ("content_type", "boundary"),
    [
        ('multipart/related; type="application/dicom"; boundary="a;b=c"', b"a;b=c"),
        ("Multipart/Related;Boundary=x;Type=application/DICOM", b"x"),
        ('multipart/related; type="application/dicom+json"; boundary=x', None),
        ("multipart/form-data; boundary=x", None),
        ("multipart/related", None),
        ("", None),
    ],
)
def test_boundaries(content_type, boundary):
    assert boundary_of(content_type) == boundary
