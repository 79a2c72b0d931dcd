"""A parser for protobuf's text format.

protobuf's own `text_format` is several times slower, which shows in every start-up, and its errors cannot name the
layer or suggest a spelling. No message of the schema can contain itself, so the schema bounds the recursion here.
"""

import re
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.formats.forks import advice_on_block
from caffe_lite.formats.graph import may_run_in
from caffe_lite.formats.literals import Mismatch, parse_literal, unescape
from caffe_lite.formats.names import decode_name
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.limits import MAX_LAYERS

# Joined files hold byte-order marks, and pasted text zero-width spaces. A lone byte comes as its escape: the no-break
# space of Windows' code pages, or the line ending that a shell has added to UTF-16.
_BLANKS = r"[\s\ufeff\u200b]*"
_SPACE = rf"{_BLANKS}(?:\\x(?:a0|0a|0d|1a){_BLANKS})*"
_STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
# Some alternative matches anywhere, the empty one at the end, so the scan never backtracks or skips.
_TOKEN = re.compile(rf"{_SPACE}([\w.+-]+|{_STRING}|#.*|.|\Z)")
QUOTES = ("'", '"')
_LAYER_FIELDS = "layer", "layers"
CLOSERS = {"{": "}", "<": ">"}

M = TypeVar("M", bound=Message)


def parse_prototxt(text: str, message: M, problems: list[str] | None = None, phase: int | None = None) -> M:
    """Fill an empty message from text whose lines end in newlines.

    Given `problems`, unknown and repeated fields and wrong values are listed there, and only broken syntax raises.
    Given a net's `phase`, the layers that never run in it may have unknown fields.
    """
    Parser(text, problems, phase).fields(message, closer="")
    return message


class Parser:
    def __init__(self, text: str, problems: list[str] | None, phase: int | None = None) -> None:
        self.text, self.problems = text, problems
        self.phase = phase
        self.pending: CaffeError | None = None  # an unknown field of the open layer, whose rules may still come
        self.matches = _TOKEN.finditer(text)
        self.open_blocks: list[tuple[Any, str, int]] = []  # message, field name, offset
        self.match: re.Match[str]
        self.token = ""
        self.advance()

    def advance(self) -> None:
        for match in self.matches:
            token = match[1]
            if token[:1] != "#":
                self.match, self.token = match, token
                return

    def skip(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.advance()
        return found

    def report(self, error: CaffeError, can_go_on: bool = True) -> None:
        if self.problems is None or not can_go_on:
            raise self.pending or error from None
        self.problems.append(str(error))

    def unknown_field(self, message: Any, closer: str) -> None:
        error = self.not_a_field(message, closer)
        is_in_a_layer = self.open_blocks and self.open_blocks[0][1] in _LAYER_FIELDS
        if self.phase is not None and is_in_a_layer and self.token.isidentifier() and self.token not in _LAYER_FIELDS:
            self.pending = self.pending or error
        else:
            self.report(error, can_go_on=self.token.isidentifier())
        self.skip_field()

    def skip_field(self) -> None:
        """Pass over a name and its value, block or list."""
        self.advance()
        self.skip(":")
        self.skip("-")
        depth = 0
        while self.token:
            depth += (self.token in ("{", "<", "[")) - (self.token in ("}", ">", "]"))
            self.advance()
            if depth <= 0:
                break
        if self.token in (",", ";"):
            self.advance()

    def fields(self, message: Any, closer: str) -> None:
        known = message.DESCRIPTOR.fields_by_name
        seen = set()
        while self.token != closer:
            name = self.token
            field = known.get(name) if name.isidentifier() else None
            if field is None:
                self.unknown_field(message, closer)
                continue
            repeated = not field.has_presence
            if name in seen and not repeated:
                self.report(self.error(f'"{name}" is given twice'))
            seen.add(name)
            self.advance()
            is_block = field.cpp_type == FieldDescriptor.CPPTYPE_MESSAGE
            if not self.skip(":") and not is_block:
                raise self.unexpected(f'":" after "{name}"')
            read = self.block if is_block else self.scalar
            if repeated and self.skip("["):
                while not self.skip("]"):
                    read(message, field, repeated)
                    if not self.skip(",") and self.token != "]":
                        raise self.unexpected(f'"," or "]" in the list for "{name}"')
            else:
                read(message, field, repeated)
            if self.token in (",", ";"):
                self.advance()

    def block(self, message: Any, field: Any, repeated: bool) -> None:
        closer = CLOSERS.get(self.token)
        if closer is None:
            raise self.unexpected(f'"{{" after "{field.name}"')
        child = getattr(message, field.name)
        if not repeated:
            child.SetInParent()
        elif len(child) < MAX_LAYERS:
            child = child.add()
        else:
            raise self.error(f'there are more "{field.name}" blocks than the limit of {MAX_LAYERS:,}')
        self.open_blocks.append((child, field.name, self.match.start(1)))
        self.advance()
        self.fields(child, closer)
        self.open_blocks.pop()
        if self.pending and self.phase is not None and not self.open_blocks:
            if may_run_in(child, self.phase):
                raise self.pending
            self.pending = None
        self.advance()

    def scalar(self, message: Any, field: Any, repeated: bool) -> None:
        value: Any
        try:
            if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
                value = self.string() if field.type == FieldDescriptor.TYPE_BYTES else decode_name(self.string())
            else:
                sign = "-" if self.skip("-") else ""
                value = parse_literal(sign + self.token, field)
                self.advance()
        except Mismatch as mismatch:
            error = self.unexpected(f'{mismatch.expected} for "{field.name}"', mismatch.advice)
            self.report(error, can_go_on=len(self.token) > 1 or self.token.isalnum())
            return self.advance()
        if repeated:
            getattr(message, field.name).append(value)
        else:
            setattr(message, field.name, value)

    def string(self) -> bytes:
        """Strings that follow each other are one."""
        parts = []
        while len(self.token) > 1 and self.token.startswith(QUOTES):
            parts.append(unescape(self.token))
            self.advance()
        if not parts:
            is_v1_type = self.token in caffe_pb2.V1LayerParameter.LayerType.keys()  # noqa: SIM118
            raise Mismatch("a quoted string", '; an unquoted type belongs in "layers", not in "layer"' * is_v1_type)
        return b"".join(parts)

    def not_a_field(self, message: Any, closer: str) -> CaffeError:
        if not self.token:
            _, name, offset = self.open_blocks[-1]
            return self.error(f'the file ends before the "{closer}" that closes "{name}" of line {self.line(offset)}')
        if not self.token.isidentifier():
            return self.unexpected(f'a field\'s name or "{closer}"' if closer else "a field's name")
        name = self.token[:80]
        place = self.open_blocks[-1][1] if self.open_blocks else "a net"
        return self.error(f'{place} has no field "{name}"{self.advice_on(name, message.DESCRIPTOR)}')

    def advice_on(self, name: str, descriptor: Any) -> str:
        if descriptor.name == "NetParameter" and name in caffe_pb2.SolverParameter.DESCRIPTOR.fields_by_name:
            return '; this looks like a solver file, whose "net" field names the definition to load'
        if descriptor.name == "LayerParameter" and name in ("blobs_lr", "weight_decay"):
            return '; it belongs to the older format, with "layers" in place of "layer"'
        if name in _LAYER_FIELDS and self.open_blocks:
            _, block, offset = self.open_blocks[-1]
            return f'; is "{block}" of line {self.line(offset)} missing its "}}"?'
        known = [field.name for field in descriptor.fields]
        if name.endswith("_param"):
            return advice_on_block(name, known)
        return did_you_mean(name, known) or " (it may come from a fork of Caffe that is not supported)"

    def unexpected(self, expected: str, advice: str = "") -> CaffeError:
        token = self.token[:80]
        found = token if token.startswith(QUOTES) else repr(token)
        if not token:
            found = "the end of the file"
        elif token in QUOTES:
            found, advice = "a quote that is not closed on its line", ""
        elif token in ("“", "”", "‘", "’"):
            advice = '; write plain quotes (")'
        elif token in ("$", "%", "@") or (token in CLOSERS and "number" in expected):
            advice = "; is this a template whose placeholders were never filled in?"
        return self.error(f"expected {expected}, found {found}{advice}")

    def error(self, problem: str) -> CaffeError:
        place = f"line {self.line(self.match.start(1))}"
        if self.open_blocks:
            layer, field, _ = self.open_blocks[0]
            if field in _LAYER_FIELDS and layer.name:
                kind = f" ({layer.type})" if field == "layer" and layer.type else ""
                place += f', in layer "{layer.name}"{kind}'
        return CaffeError(f"{place}: {problem}")

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1
