"""Where a model's card is. What it says is the tools' affair."""

import os
from pathlib import Path
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import reading, size_of
from caffe_lite.support.files import PathLike
from caffe_lite.support.limits import MAX_TEXT_BYTES

SUFFIX = ".card.json"


class CardFile(NamedTuple):
    path: str  # absolute; there need not be such a file
    content: bytes | None = None  # in a pickled net, which may go where the file is not

    @classmethod
    def beside(cls, weights: PathLike) -> "CardFile":
        return cls(os.path.splitext(os.path.abspath(weights))[0] + SUFFIX)

    @classmethod
    def named(cls, path: PathLike) -> "CardFile":
        """One that must be there."""
        if not os.path.lexists(path):
            raise CaffeError(f"{os.fspath(path)}: there is no such card")
        return cls(os.path.abspath(path))

    @property
    def folder(self) -> Path:
        return Path(self.path).parent

    def read(self) -> bytes | None:
        """None if there is no card."""
        if self.content is not None or not os.path.lexists(self.path):
            return self.content
        if not os.path.isfile(self.path):  # a pipe may never be written to
            raise CaffeError(f"{self.path}: the card is not an ordinary file")
        with reading(self.path, "card") as stream:
            if size_of(stream) > MAX_TEXT_BYTES:
                raise CaffeError(f"the card has more than {MAX_TEXT_BYTES:,} bytes")
            return stream.read()
