"""Protobuf's binary format, a field at a time, so that a model's values never sit in memory twice."""

from collections.abc import Iterator
from typing import Any

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import Stream, size_of

VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
FIXED_SIZES = {FIXED64: 8, FIXED32: 4}


class WireReader:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.size = size_of(stream)
        self.position = 0

    def fields(self, end: int) -> Iterator[tuple[int, int, int]]:
        """Yield (number, wire type, value) up to the offset `end`.

        A varint's value is its number. Any other's is the offset at which its content ends, checked against `end`;
        the reader then stands at the start of that content, and skips whatever the caller leaves unread.
        """
        while self.position < end:
            number, kind = self.tag()
            if kind == VARINT:
                value = self.varint()
                self._check_end(self.position, end)
                yield number, kind, value
            else:
                length = self.varint() if kind == SIZED else FIXED_SIZES[kind]
                content_end = self.position + length
                self._check_end(content_end, end)
                yield number, kind, content_end
                if self.position < content_end:
                    self.seek(content_end)

    def tag(self) -> tuple[int, int]:
        number, kind = divmod(self.varint(), 8)
        if number == 0 or kind not in (VARINT, FIXED64, SIZED, FIXED32):
            raise self.damaged()
        return number, kind

    def varint(self) -> int:
        value = self.read(1)[0]
        if value < 0x80:  # as most are
            return value
        value &= 0x7F
        for shift in range(7, 70, 7):
            byte = self.read(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value & (2**64 - 1)
        raise self.damaged()

    def read(self, length: int) -> bytes:
        content = self.stream.read(length)
        self.position += length
        if len(content) != length:
            raise self._truncated(self.position)
        return content

    def read_into(self, array: Any) -> None:
        self.position += array.nbytes
        if self.stream.readinto(array) != array.nbytes:
            raise self._truncated(self.position)

    def seek(self, position: int) -> None:
        self.position = self.stream.seek(position)

    def damaged(self) -> CaffeError:
        return CaffeError(f"the file is damaged near byte {self.position:,}, or is not a Caffe file")

    def _check_end(self, needed: int, end: int) -> None:
        if needed > end:
            raise self._truncated(needed) if end == self.size else self.damaged()

    def _truncated(self, needed: int) -> CaffeError:
        return CaffeError(
            f"the file is truncated or damaged: it has {self.size:,} bytes and needs at least {needed:,}; "
            "was a download cut short?"
        )


def signed(varint: int) -> int:
    return varint - 2**64 if varint >= 2**63 else varint


def sized_header(number: int, length: int) -> bytes:
    """What comes before `length` bytes of a string, a message or packed values."""
    encoded = bytearray()
    for value in (number * 8 + SIZED, length):
        while value >= 0x80:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)
