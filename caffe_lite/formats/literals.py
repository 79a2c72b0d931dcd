"""The values of protobuf's text format, as the C++ parser that Caffe uses spells them."""

import re
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from caffe_lite.errors import did_you_mean
from caffe_lite.formats.forks import advice_on_v1_type

_INTEGER = re.compile(r"[-+]?(?:(?P<decimal>[1-9][0-9]{0,30}|0)|(?P<octal>0[0-7]+)|(?P<hex>0[xX][0-9a-fA-F]+))")
_BASES = {"decimal": 10, "octal": 8, "hex": 16}
_FLOAT = re.compile(r"([-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan))f?", re.I | re.A)
_BOOLEANS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}

_ESCAPE = rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|(.))"
_ESCAPED = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\""))


class Mismatch(Exception):
    """A token is not of the kind `expected`."""

    def __init__(self, expected: str, advice: str = "") -> None:
        self.expected, self.advice = expected, advice


def parse_literal(token: str, field: Any) -> int | float:
    """The number, boolean or enum value that a token gives a field."""
    kind = field.cpp_type
    if kind in _RANGES:
        number, allowed = _integer(token), _RANGES[kind]
        if number is None:
            raise Mismatch("a whole number")
        if number not in allowed:
            raise Mismatch(f"a whole number from {allowed[0]} to {allowed[-1]}")
        return number
    if kind == FieldDescriptor.CPPTYPE_BOOL:
        if token not in _BOOLEANS:
            raise Mismatch("true or false")
        return _BOOLEANS[token]
    if kind == FieldDescriptor.CPPTYPE_ENUM:
        return _enum_value(token, field.enum_type)
    if match := _FLOAT.fullmatch(token):
        return float(match[1])
    raise Mismatch("a number")


def _integer(token: str) -> int | None:
    match = _INTEGER.fullmatch(token)
    return int(token, _BASES[str(match.lastgroup)]) if match else None


def _enum_value(token: str, enum: Any) -> int:
    if token.isidentifier() and token in enum.values_by_name:
        return enum.values_by_name[token].number
    number = _integer(token)
    if number is not None and any(value.number == number for value in enum.values):
        return number
    names = [value.name for value in enum.values]
    if token.startswith(("'", '"')) and enum.name == "LayerType":
        raise Mismatch("a V1 layer type", '; a quoted type belongs in "layer", not in "layers"')
    if enum.name == "LayerType":
        raise Mismatch("a V1 layer type", advice_on_v1_type(token[:80], names))
    expected = f"one of {', '.join(names)}" if len(names) < 10 else f"a known {enum.name}"
    raise Mismatch(expected, did_you_mean(token[:80].strip("'\""), names))


def unescape(quoted: str) -> bytes:
    """The bytes that a string in quotes stands for."""
    content = quoted[1:-1].encode()
    return re.sub(_ESCAPE, _unescaped, content) if b"\\" in content else content


def _unescaped(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, letter = match.groups()
    if code_point:
        return chr(int(code_point[1:], 16)).encode("utf-8", "replace")
    if not letter:
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])
    if letter[0] not in _ESCAPED:
        raise Mismatch("a string with valid escapes", "; in a Windows path, write / or \\\\ for each \\")
    return bytes([_ESCAPED[letter[0]]])
