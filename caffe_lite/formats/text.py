"""The one place where users' text files become text."""

import codecs
import json
import re

from caffe_lite.errors import CaffeError
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.streams import Stream, head_of, reading, size_of
from caffe_lite.support.files import PathLike
from caffe_lite.support.limits import MAX_TEXT_BYTES

_STRAY_BYTES = "caffe_lite.windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "backslashreplace"), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_1252)


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Other bytes are read as Windows-1252."""
    return data.decode(json.detect_encoding(data), _STRAY_BYTES)


def decode_name(data: bytes) -> str:
    """Decode a string from a binary file as its prototxt would be, so that layer names match in any encoding."""
    return data.decode("utf-8", _STRAY_BYTES)


def is_text(head: bytes) -> bool:
    return not re.search(r"[\x00-\x08\x0e-\x19]", decode_text(head))


def read_text(stream: Stream) -> str:
    """The whole stream, with every kind of line ending as a newline."""
    size = size_of(stream)
    if size > MAX_TEXT_BYTES:
        raise CaffeError(f"the file has {size:,} bytes; the limit for text is {MAX_TEXT_BYTES:,}")
    text = decode_text(stream.read()).removesuffix("\x1a")  # the end mark that DOS tools add
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike) -> list[str]:
    """The lines of a list of labels or files, without trailing space. Only blank lines at the end are dropped."""
    with reading(path, "list") as stream:
        if head := head_of(stream):
            refuse_impostor(head, "a text file")
        if not is_text(head):
            raise CaffeError("expected a text file, found binary data")
        lines = [line.rstrip() for line in read_text(stream).split("\n")]
    while lines and not lines[-1]:
        lines.pop()
    return lines
