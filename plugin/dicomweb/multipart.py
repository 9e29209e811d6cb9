"""Splitting a multipart/related body as it arrives, with one part in memory at a time."""

from collections.abc import Iterator
from email.message import Message

from petpacs.config.errors import RefusedError

_MAX_HEADER_BYTES = 16_384


class TooLargeError(RefusedError):
    """A part, or the number of parts, is over its limit."""


def boundary_of(content_type: str) -> bytes | None:
    """None unless the body is said to be DICOM files."""
    header = Message()
    header["Content-Type"] = content_type
    boundary = header.get_boundary()
    of_files = str(header.get_param("type", "application/dicom")).lower() == "application/dicom"
    if header.get_content_type() != "multipart/related" or not boundary or not of_files:
        return None
    return boundary.encode()


class Splitter:
    def __init__(self, boundary: bytes, max_part_mb: int) -> None:
        self._delimiter = b"\r\n--" + boundary
        self._max_part_mb = max_part_mb
        # The first delimiter need not have a line before it.
        self._buffer = bytearray(b"\r\n")
        self._searched_bytes = 0
        self._in_preamble = True
        self.finished = False
        """The closing delimiter has come."""

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The content of each part that this chunk completes."""
        if self.finished:
            return
        self._buffer += chunk
        while (end := self._buffer.find(self._delimiter, self._searched_bytes)) >= 0:
            after = end + len(self._delimiter)
            if len(self._buffer) < after + 2:
                break
            self._check_size(end)
            content = None if self._in_preamble else self._content(end)
            self.finished = self._buffer.startswith(b"--", after)
            del self._buffer[:after]
            self._searched_bytes, self._in_preamble = 0, False
            if content is not None:
                yield content
            if self.finished:
                return
        self._searched_bytes = max(0, len(self._buffer) - len(self._delimiter) - 1)
        self._check_size(self._searched_bytes)

    def _content(self, end: int) -> bytes:
        headers_end = self._buffer.find(b"\r\n\r\n", 0, min(end, _MAX_HEADER_BYTES))
        if headers_end < 0:
            raise RefusedError(
                "A part of the body has no blank line after its headers.",
                "Send multipart/related as RFC 2387 describes it.",
            )
        with memoryview(self._buffer) as view:
            return bytes(view[headers_end + 4 : end])

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_part_mb * 1_000_000:
            raise TooLargeError(
                f"An object is over the limit of {self._max_part_mb} MB.",
                "Raise dicom.max_object_mb in the gateway's settings.",
            )
