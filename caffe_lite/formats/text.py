"""The one place where users' text files become text."""

import io
import json
import math
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.streams import Stream, head_of, reading, size_of
from caffe_lite.support.files import PathLike
from caffe_lite.support.imports import import_whole
from caffe_lite.support.limits import MAX_TEXT_BYTES

# A list of labels is too short to tell more code pages apart: with Windows-1250 among them, "niño" becomes "nińo".
_CANDIDATES = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
    "cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949",
)  # fmt: skip
_SAMPLE_BYTES = 4 << 20
_DOS_END_MARK = "\x1a"


class Lines(NamedTuple):
    encoding: str
    lines: Iterator[str]  # without trailing space


@contextmanager
def open_list(path: PathLike, encoding: str | None = None, most_bytes: float = math.inf) -> Iterator[Lines]:
    """A list of labels or files, a line at a time. Without an `encoding`, the likeliest is taken."""
    with reading(path, "list") as stream:
        _check_size(stream, most_bytes)
        if head := head_of(stream):
            refuse_impostor(head, "a text file")
        encoding = encoding or _guess_encoding(stream, path)
        text = _decoded(stream, encoding, "surrogateescape")
        try:
            yield Lines(encoding, (line.lstrip("\ufeff").rstrip().rstrip(_DOS_END_MARK).rstrip() for line in text))
        except UnicodeError as error:
            raise CaffeError(f"it is cut short, or its encoding is not {encoding}: {error}") from None


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    """All the lines of a list. Only blank lines at the end are dropped."""
    with open_list(path, encoding, MAX_TEXT_BYTES) as listed:
        lines = list(listed.lines)
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _guess_encoding(stream: Stream, path: PathLike) -> str:
    sample = stream.read(_SAMPLE_BYTES + 1).removesuffix(_DOS_END_MARK.encode())  # one more tells that it goes on
    stream.seek(0)
    guess = import_whole("chardet").detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_CANDIDATES)["encoding"]
    if guess is None:
        raise CaffeError("expected a text file, found binary data")
    encoding = guess.replace("ascii", "utf-8")  # what follows the sample may not be ASCII
    if not encoding.lower().startswith("utf"):
        advice = "if names come out wrong, give its encoding with --encoding, or save it as UTF-8"
        message = f"{os.fspath(path)} is not Unicode, and is taken to be {encoding}: {advice}"
        warnings.warn(message, CaffeWarning, stacklevel=2)
    return encoding


def read_prototxt(stream: Stream) -> str:
    """Protobuf's text format is ASCII around strings of bytes, so there is no code page to guess.

    As in JSON, the first bytes tell how wide the characters are. A byte that is no character becomes its escape.
    """
    _check_size(stream, MAX_TEXT_BYTES)
    text = _decoded(stream, json.detect_encoding(head_of(stream)), "backslashreplace")
    try:
        return text.read().removesuffix(_DOS_END_MARK)
    finally:
        text.detach()  # or it would close the stream


def is_prototxt(head: bytes) -> bool:
    """Whether a model's file is text, and not binary."""
    return not re.search(r"[\x00-\x08\x0e-\x19]", read_prototxt(io.BytesIO(head)))


def _decoded(stream: Stream, encoding: str, errors: str) -> io.TextIOWrapper:
    """With every kind of line ending as a newline."""
    try:
        return io.TextIOWrapper(cast(IO[bytes], stream), encoding, errors)
    except LookupError:
        raise CaffeError(f'there is no encoding "{encoding}"; try one such as cp1251, gbk or shift_jis') from None


def _check_size(stream: Stream, most_bytes: float) -> None:
    size = size_of(stream)
    if size > most_bytes:
        raise CaffeError(f"the file has {size:,} bytes; the limit for text is {most_bytes:,}")
