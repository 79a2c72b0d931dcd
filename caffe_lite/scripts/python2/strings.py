"""Python 2's `str`, which was text and bytes at once. Here it is `str` where it reads as text, and else bytes."""

import re
from collections.abc import Callable
from typing import Any

_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")
RAW_BYTE = re.compile("[\udc80-\udcff]")  # how text holds a byte that is no character
_FLOAT_DIGITS = 12
HEAD_SIZE = 1024  # the bytes that tell text from binary data


def is_text(data: bytes | bytearray) -> bool:
    return not _CONTROL_BYTES.search(data, 0, HEAD_SIZE)


def as_bytes(value: Any) -> Any:
    """Anything but text is returned as it is."""
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def as_text(value: str | bytes | bytearray) -> str:
    return value if isinstance(value, str) else value.decode("utf-8", "surrogateescape")


def as_literal(data: bytes) -> str:
    """Bytes that a file spells out: the text that they are in UTF-8, or else a character for each."""
    text = as_text(data)
    is_utf_8 = is_text(data) and not RAW_BYTE.search(text)
    return text if is_utf_8 else data.decode("ascii", "surrogateescape")


def old_chr(number: int) -> str:
    return as_text(bytes([number])) if 128 <= number < 256 else chr(number)


def old_ord(character: Any) -> int:
    if isinstance(character, int):  # an item of bytes
        return character
    return ord(as_bytes(character) if isinstance(character, str) and RAW_BYTE.fullmatch(character) else character)


def as_str(value: Any) -> "str | ByteString":
    """What `str(value)` gave."""
    if isinstance(value, bytes | bytearray):
        return as_text(value) if is_text(value) else ByteString(value)
    if type(value) is float:
        return format(value, f".{_FLOAT_DIGITS}")
    return str(value)


def _taking_text(operation: Callable[..., Any]) -> Any:
    def call(self: bytes, *arguments: Any, **keywords: Any) -> Any:
        result = operation(self, *map(as_bytes, arguments), **keywords)
        if isinstance(result, list):
            return list(map(ByteString, result))
        return ByteString(result) if type(result) is bytes else result

    return call


class ByteString(bytes):
    """Bytes that can be compared with text, searched for it and joined to it."""

    __hash__ = bytes.__hash__  # which for ASCII is the text's
    __eq__ = _taking_text(bytes.__eq__)
    __ne__ = _taking_text(bytes.__ne__)
    __contains__ = _taking_text(bytes.__contains__)
    __getitem__ = _taking_text(bytes.__getitem__)
    startswith = _taking_text(bytes.startswith)
    endswith = _taking_text(bytes.endswith)
    find = _taking_text(bytes.find)
    replace = _taking_text(bytes.replace)
    split = _taking_text(bytes.split)
    splitlines = _taking_text(bytes.splitlines)
    strip = _taking_text(bytes.strip)
    lstrip = _taking_text(bytes.lstrip)
    rstrip = _taking_text(bytes.rstrip)

    def __add__(self, other: Any) -> Any:
        joined = b"".join([self, as_bytes(other)])
        return as_str(joined) if isinstance(other, str) else ByteString(joined)

    def __radd__(self, other: Any) -> Any:
        return as_str(as_bytes(other) + bytes(self)) if isinstance(other, str) else NotImplemented

    def __str__(self) -> str:
        return as_text(self)

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)
