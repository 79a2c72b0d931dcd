"""Python 2's files, which read and wrote text and binary data alike, whatever their mode."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

from caffe_lite.scripts.python2.strings import HEAD_SIZE, ByteString, as_bytes, as_text, is_text


class Stream:
    """Takes text and bytes. It gives text if that is what it holds, and else bytes."""

    def __init__(self, binary: Any, holds_text: bool) -> None:
        self.binary = binary
        self._holds_text = holds_text

    def __getattr__(self, name: str) -> Any:
        return getattr(self.binary, name)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *error: object) -> None:
        self.binary.close()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return self._line(next(self.binary))

    def _given(self, data: bytes) -> Any:
        return as_text(data) if self._holds_text else ByteString(data)

    def _line(self, data: bytes) -> Any:
        return self._given(data)

    def read(self, size: int = -1) -> Any:
        return self._given(self.binary.read(size))

    def readline(self, size: int = -1) -> Any:
        return self._given(self.binary.readline(size))

    def readlines(self, size: int = -1) -> list[Any]:
        return list(map(self._line, self.binary.readlines(size)))

    def write(self, data: Any) -> Any:
        return self.binary.write(as_bytes(data))

    def writelines(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self.write(line)


class File(Stream):
    """`open` and `file`."""

    def __init__(self, name: Any, mode: str = "r", buffering: int = -1) -> None:
        access = "".join(letter for letter in mode if letter in "rwa+") or "r"
        binary = open(name, access + "b")  # noqa: SIM115 (closed through this object)
        content_is_text = access[0] != "r" or not binary.seekable() or is_text(binary.peek(HEAD_SIZE))  # type: ignore[attr-defined]
        super().__init__(binary, content_is_text and "b" not in mode)
        self.mode = mode
        self._content_is_text = content_is_text
        self._is_buffered = buffering not in (0, 1)
        self._joins_line_ends = "U" in mode or (os.name == "nt" and "b" not in mode)

    def _given(self, data: bytes) -> Any:
        return super()._given(data.replace(b"\r\n", b"\n") if self._holds_text and self._joins_line_ends else data)

    def _line(self, data: bytes) -> Any:
        """Lines are text even in the mode "rb", which `csv` asked for. Libraries that need bytes call `read`."""
        return as_text(self._given(data)) if self._content_is_text else self._given(data)

    def write(self, data: Any) -> Any:
        written = super().write(data)
        if not self._is_buffered:
            self.binary.flush()
        return written


class StringIO(Stream):
    """It holds text for as long as it is given nothing else."""

    def __init__(self, content: Any = "") -> None:
        super().__init__(io.BytesIO(as_bytes(content)), isinstance(content, str))

    def write(self, data: Any) -> Any:
        self._holds_text = self._holds_text and isinstance(data, str)
        return super().write(data)

    def getvalue(self) -> Any:
        return self._given(self.binary.getvalue())
