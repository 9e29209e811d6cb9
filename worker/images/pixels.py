"""An image's stored values, in any transfer syntax."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import PARSER_ERRORS, named, number, quoted, stated, text
from petpacs.config.selection.files import SEND_AGAIN, DicomFile

_JPEG_DECODERS: dict[str, Callable[..., NDArray[np.integer]]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
}
"""pydicom would hand these to GDCM, which aborts the process on a damaged image."""
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
_END_OF_IMAGE = b"\xff\xd9"
_MISMATCH = "do not match its Rows, Columns and Bits Allocated"


class Pixels:
    def __init__(self, file: DicomFile) -> None:
        """Checks all that can be checked without reading them."""
        self._file, header = file, file.header
        file.check_whole()
        if not file.pixel_data or not file.pixel_data.length:
            raise self.unreadable("are absent")
        self._start, self._length = file.pixel_data.start, file.pixel_data.length
        self._frame_count = int(number(header, "NumberOfFrames") or 1)
        self._shape = (int(number(header, "Rows") or 0), int(number(header, "Columns") or 0))

        self._one_of("SamplesPerPixel", [1])
        is_big_endian = file.transfer_syntax == uid.ExplicitVRBigEndian
        bits = self._one_of("BitsAllocated", [16] if is_big_endian else [8, 16, 32])
        bits_stored = self._one_of("BitsStored", range(8, bits + 1))
        if text(header, "HighBit"):
            self._one_of("HighBit", [bits_stored - 1])
        kind = "i" if self._one_of("PixelRepresentation", [0, 1]) else "u"
        self._dtype = np.dtype(f"{'>' if is_big_endian else '<'}{kind}{bits // 8}")
        self._unused_bits = bits - bits_stored
        self._frame_bytes = self._shape[0] * self._shape[1] * self._dtype.itemsize

        if file.transfer_syntax in uid.UncompressedTransferSyntaxes:
            if self._length - self._frame_count * self._frame_bytes not in (0, 1):
                raise self.unreadable(_MISMATCH)
        elif file.transfer_syntax not in (uid.RLELossless, *_JPEG_DECODERS):
            raise RefusedError(
                f"{named('TransferSyntaxUID')} is {quoted(file.transfer_syntax)}, which petpacs "
                "cannot decode.",
                "Send the series uncompressed, or as RLE, JPEG lossless, JPEG-LS or JPEG 2000.",
            )

    @property
    def are_lossy(self) -> bool:
        is_marked = text(self._file.header, "LossyImageCompression") == "01"
        return is_marked or self._file.transfer_syntax in _ALWAYS_LOSSY

    def frame(self, index: int) -> NDArray[np.integer]:
        if self._file.transfer_syntax in uid.UncompressedTransferSyntaxes:
            stored = np.frombuffer(self._plain_bytes(index), self._dtype).reshape(self._shape)
        else:
            try:
                stored = self._decompressed(index)
            except PARSER_ERRORS as error:
                syntax = uid.UID(self._file.transfer_syntax).name
                raise self.unreadable(f"cannot be decoded as {syntax}") from error
        # The spare bits may hold anything, and must repeat the sign.
        return stored << self._unused_bits >> self._unused_bits if self._unused_bits else stored

    def unreadable(self, flaw: str) -> RefusedError:
        header = self._file.header
        instance = f"{text(header, 'Modality')} instance {quoted(text(header, 'InstanceNumber'))}"
        return RefusedError(f"The {named('PixelData')} of {instance} {flaw}.", SEND_AGAIN)

    def _one_of(self, keyword: str, allowed: range | list[int]) -> int:
        value = number(self._file.header, keyword)
        if value is None or value not in allowed:
            raise self.unreadable(f"cannot be read, as {stated(self._file.header, keyword)}")
        return int(value)

    def _plain_bytes(self, index: int) -> bytes:
        offset = index * self._frame_bytes
        if self._frame_count > 1 and self._file.deflated_from is not None:
            return self._kept_inflated[offset : offset + self._frame_bytes]
        return self._file.read(self._start + offset, self._frame_bytes)

    @cached_property
    def _kept_inflated(self) -> bytes:
        return self._file.read(self._start, self._length)

    def _decompressed(self, index: int) -> NDArray[np.integer]:
        # A slice's stream is not kept, or a whole series would pile up in memory.
        stream = (self._kept_streams if self._frame_count > 1 else self._streams())[index]
        # A buffer of our own bounds the memory that a stream can claim.
        buffer = bytearray(2 * self._frame_bytes)
        if self._file.transfer_syntax == uid.RLELossless:
            content = imagecodecs.dicomrle_decode(stream, self._dtype, out=buffer)
            if len(content) != self._frame_bytes:
                raise self.unreadable(_MISMATCH)
            return np.frombuffer(content, self._dtype).reshape(self._shape)
        # libjpeg makes up the pixels that a short stream lacks.
        if _END_OF_IMAGE not in stream[-16:]:
            raise self.unreadable("are cut short")
        decoded = _JPEG_DECODERS[self._file.transfer_syntax](stream, out=buffer)
        if decoded.shape != self._shape or decoded.itemsize > self._dtype.itemsize:
            raise self.unreadable(_MISMATCH)
        # Whether values are signed is the data set's to say: most of these streams cannot.
        return decoded.astype(self._dtype)

    @cached_property
    def _kept_streams(self) -> list[bytes]:
        return self._streams()

    def _streams(self) -> list[bytes]:
        content = self._file.read(self._start, self._length)
        frames = generate_frames(content, number_of_frames=self._frame_count)
        streams = list(islice(frames, self._frame_count + 1))
        if len(streams) != self._frame_count:
            raise self.unreadable(f"do not match its {named('NumberOfFrames')}")
        return streams
