"""Reading one DICOM file, or saying why it cannot be read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, uid

from petpacs.config.errors import RefusedError
from petpacs.config.selection import elements
from petpacs.config.selection.attributes import quoted, text
from petpacs.config.selection.character_sets import encodings_of
from petpacs.config.selection.elements import Span, TooComplexError

SEND_AGAIN = "Export or send the series again."
MAX_INFLATED_BYTES = 2**30

_PREAMBLE_BYTES = 128
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_LAST_META_TAG = 0x0002FFFF


class NotAnImageError(RefusedError):
    """The file is of another kind, as opposed to a DICOM image that is damaged."""


@dataclass(frozen=True, eq=False)
class DicomFile:
    header: Dataset
    """The attributes that come before the pixels."""
    transfer_syntax: str
    pixel_data: Span | None
    name: str
    """The subject of a sentence about this file."""
    source: Path | BinaryIO
    deflated_from: int | None
    """Where the deflated bytes begin. They are inflated for each read, so that none pile up."""

    def check_whole(self) -> None:
        if self.pixel_data and self.pixel_data.length is None:
            # This may be shown in a picture, and a file's name may hold the patient's.
            instance = quoted(text(self.header, "InstanceNumber"))
            raise RefusedError(f"The file of instance {instance} is cut short.", SEND_AGAIN)

    def read(self, start: int, length: int) -> bytes:
        with _opened(self.source, self.name) as file:
            if self.deflated_from is not None:
                file.seek(self.deflated_from)
                file = _inflated(file, self.name)
            file.seek(start)
            if len(content := file.read(length)) < length:
                raise EOFError
            return content


def read_dicom(source: Path | BinaryIO) -> DicomFile:
    """Reads up to the pixels."""
    name = f"The file {quoted(source.name)}" if isinstance(source, Path) else "The file"
    with _opened(source, name) as file:
        _skip_preamble(file, name)
        meta, _ = elements.split(
            file, explicit_vr=True, little_endian=True, last_tag=_LAST_META_TAG
        )
        syntax = text(meta, "TransferSyntaxUID")
        deflated_from = None
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            deflated_from, file = file.tell(), _inflated(file, name)
        start = _peek(file, 6)
        if not start:
            raise EOFError
        explicit_vr = elements.has_explicit_vr(start)
        syntax = syntax or _unstated_syntax(start, explicit_vr)
        little_endian = syntax != uid.ExplicitVRBigEndian
        header, pixel_data = elements.split(
            file, explicit_vr=explicit_vr, little_endian=little_endian
        )
    header.set_original_encoding(not explicit_vr, little_endian, encodings_of(header))
    return DicomFile(header, syntax, pixel_data, name, source, deflated_from)


@contextmanager
def _opened(source: Path | BinaryIO, name: str) -> Iterator[BinaryIO]:
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            yield file
    except EOFError:
        raise RefusedError(f"{name} is cut short or damaged.", SEND_AGAIN) from None
    except zlib.error:
        raise RefusedError(f"{name} is damaged: it cannot be inflated.", SEND_AGAIN) from None
    except TooComplexError:
        raise RefusedError(
            f"{name} has over {elements.MAX_ELEMENTS:,} attributes, or sequences nested over "
            f"{elements.MAX_NESTING} deep.",
            SEND_AGAIN,
        ) from None
    except OSError as error:
        raise RefusedError(f"{name} cannot be read: {error.strerror}.", SEND_AGAIN) from error


def _skip_preamble(file: BinaryIO, name: str) -> None:
    start = _peek(file, _PREAMBLE_BYTES + 4)
    if start[_PREAMBLE_BYTES:] == b"DICM":
        file.read(len(start))
    elif not any(start[:_PREAMBLE_BYTES]) and len(start) < _PREAMBLE_BYTES + 4:
        raise RefusedError(f"{name} is empty.", SEND_AGAIN)
    elif not start.startswith(_FIRST_GROUPS):  # Old archives hold bare data sets.
        raise NotAnImageError(f"{name} is not DICOM.", "Give the scanner's own DICOM files.")


def _unstated_syntax(start: bytes, explicit_vr: bool) -> str:
    if not explicit_vr:
        return uid.ImplicitVRLittleEndian
    # The first group is a small number, so its high byte is zero.
    return uid.ExplicitVRLittleEndian if start[0] else uid.ExplicitVRBigEndian


def _peek(file: BinaryIO, count: int) -> bytes:
    position, content = file.tell(), file.read(count)
    file.seek(position)
    return content


def _inflated(file: BinaryIO, name: str) -> BytesIO:
    inflater, content = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while not inflater.eof and (chunk := file.read(2**14)):
        content.write(inflater.decompress(chunk))
        if content.tell() > MAX_INFLATED_BYTES:
            raise RefusedError(
                f"{name} inflates to over {MAX_INFLATED_BYTES:,} bytes.",
                "Send it in another transfer syntax.",
            )
    content.seek(0)
    return content
