"""Paths and bytes as streams to read, whose failures all become a CaffeError that names the file."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from caffe_lite.errors import CaffeError
from caffe_lite.support.files import PathLike

Source = PathLike | bytes | bytearray | memoryview
"""A path, or the content of a file."""

Stream = io.BufferedIOBase

MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit, and so Caffe's


@contextmanager
def reading(source: Source, role: str) -> Iterator[Stream]:
    """Yield a seekable stream. Errors in the block get the path in front, or `role` where there is no path."""
    label = os.fsdecode(source) if isinstance(source, str | os.PathLike) else f"the {role}"
    if isinstance(source, str) and ("\n" in source or "\0" in source):
        label = repr(source[:60])
        if not os.path.exists(source):
            raise CaffeError(f"{label} is not the path of a file; to give the content of the {role}, pass bytes")
    try:
        with _open(source, role) as stream:
            yield stream
    except CaffeError as error:
        error.args = (f"{label}: {error}",)
        raise
    except OSError as error:
        raise CaffeError(f"{label}: cannot read the {role}: {error.strerror or error}") from error
    except MemoryError as error:
        raise CaffeError(f"{label}: there is not enough memory to read the {role}") from error


def _open(source: Any, role: str) -> Stream:
    if isinstance(source, bytes):
        return io.BytesIO(source)  # shares the bytes
    if not isinstance(source, str | os.PathLike):
        try:
            return io.BytesIO(memoryview(source).tobytes())
        except TypeError:
            raise TypeError(f"expected a path or bytes for the {role}, found {type(source).__name__}") from None
    file = open(source, "rb")  # noqa: SIM115
    mode = os.fstat(file.fileno()).st_mode
    if stat.S_ISREG(mode):
        return file
    with file:
        if not stat.S_ISFIFO(mode):
            raise CaffeError("expected a file, found a device")
        return _drain(file)


def _drain(pipe: Stream) -> Stream:
    content = io.BytesIO()
    while chunk := pipe.read(1 << 20):
        content.write(chunk)
        if content.tell() > MAX_MESSAGE_BYTES:
            raise CaffeError(f"the pipe holds more than the limit of {MAX_MESSAGE_BYTES:,} bytes")
    content.seek(0)
    return content


def size_of(stream: Stream) -> int:
    """The number of bytes in the stream, which is left at its start."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    return size


def head_of(stream: Stream) -> bytes:
    """Enough of the first bytes to tell a file's kind. The stream is left at its start."""
    stream.seek(0)
    head = stream.read(4096)
    stream.seek(0)
    return head
