"""Reads a prototxt that has fields outside the schema, as OpenCV does. Every other fault is still an error."""

import re
from typing import Any, NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.formats.literals import Mismatch
from caffe_lite.formats.names import decode_name
from caffe_lite.formats.prototxt import CLOSERS, QUOTES, Parser
from caffe_lite.proto.caffe_pb2 import NetParameter

_DEEPEST = 16  # blocks that the schema lacks need a bound of their own


class UnknownField(NamedTuple):
    layer: str  # its name; empty outside any layer
    path: tuple[str, ...]  # the field's name, after those of the blocks round it within the layer
    text: str


def parse_tolerantly(text: str, unknown: list[UnknownField]) -> NetParameter:
    """The fields that the schema lacks are added to `unknown`."""
    parser, net = _Collector(text), NetParameter()
    parser.fields(net, closer="")
    if parser.first_complaint and not net.layer and not net.layers:  # some other kind of file, which it may name
        raise parser.first_complaint
    unknown += [UnknownField(getattr(owner, "name", ""), path, value) for owner, path, value in parser.found]
    return net


class _Collector(Parser):
    def __init__(self, text: str) -> None:
        super().__init__(text, None)
        self.found: list[tuple[Any, tuple[str, ...], str]] = []  # with the layer, whose name may be still to come
        self.first_complaint: CaffeError | None = None

    def unknown_field(self, message: Any, closer: str) -> None:
        if not self.token.isidentifier() or self.token in ("layer", "layers"):  # a brace is missing
            raise self.not_a_field(message, closer)
        self.first_complaint = self.first_complaint or self.not_a_field(message, closer)
        self.collect(tuple(block for _, block, _ in self.open_blocks[1:]))

    def collect(self, path: tuple[str, ...]) -> None:
        if not self.token.isidentifier():
            raise self.unexpected("a field's name")
        if len(path) > _DEEPEST:
            raise self.error(f"unknown blocks may be nested {_DEEPEST} deep at most")
        path = (*path, self.token)
        self.advance()
        self.skip(":")
        if self.skip("["):
            while not self.skip("]"):
                self.collect_value(path)
                self.skip(",")
        else:
            self.collect_value(path)
        if self.token in (",", ";"):
            self.advance()

    def collect_value(self, path: tuple[str, ...]) -> None:
        if closer := CLOSERS.get(self.token):
            self.advance()
            while not self.skip(closer):
                self.collect(path)
            return
        text = self.token
        if len(text) > 1 and text.startswith(QUOTES):
            try:
                text = decode_name(self.string())
            except Mismatch as mismatch:
                raise self.unexpected(f'{mismatch.expected} for "{path[-1]}"', mismatch.advice) from None
        elif re.fullmatch(r"[\w.+-]+", text):
            self.advance()
        else:
            raise self.unexpected(f'a value for "{path[-1]}"')
        self.found.append((self.open_blocks[0][0] if self.open_blocks else None, path, text))
