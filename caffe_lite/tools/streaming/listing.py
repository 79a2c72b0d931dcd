"""The images of a job in a fixed order, kept on disk so that their number costs no memory."""

import hashlib
import itertools
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import is_named_as_image
from caffe_lite.formats.text import open_list
from caffe_lite.support.files import PathLike, native_path
from caffe_lite.tools.streaming.files import search

Images = PathLike | Iterable[PathLike]

_LONGEST_LINE = 1 << 16
_LABELS = re.compile(r"(\s+-?\d+(\.\d*)?)+$")


class ImageList:
    """Absolute paths: a folder's images at any depth, sorted; the lines of a list file; or the paths given."""

    def __init__(self, images: Images, encoding: str | None = None, order: Literal["rowid", "path"] = "rowid") -> None:
        self._order = order
        if not isinstance(images, str | os.PathLike):
            paths: Iterable[PathLike] = map(_require_path, images)
        elif os.path.isdir(images):
            paths, self._order = search(os.fspath(images), is_named_as_image), "path"
        elif is_named_as_image(images) and os.path.exists(images):
            paths = [images]
        else:
            paths = _listed(os.fspath(images), encoding)
        self._table = sqlite3.connect("")  # a private file, which vanishes even if the process is killed
        try:
            self._table.execute("PRAGMA cache_size = -256")  # in kB
            self._table.execute("CREATE TABLE images (path BLOB)")
            rows = ((os.fsencode(os.path.abspath(path)),) for path in paths)
            self.count = self._table.executemany("INSERT INTO images VALUES (?)", rows).rowcount
            if self.count < 1:
                where = f" in {os.fspath(images)}" if isinstance(images, str | os.PathLike) else ""
                raise CaffeError(f"found no images{where}")
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[str]:
        return (os.fsdecode(path) for (path,) in self._table.execute(f"SELECT path FROM images ORDER BY {self._order}"))

    def in_parts(self, size: int) -> Iterator[list[str]]:
        paths = iter(self)
        while part := list(itertools.islice(paths, size)):
            yield part

    def digest(self, substitutes: Iterable[tuple[int, str]] = ()) -> str:
        """Of the paths, or of the list that has other paths at some positions, which must come in order."""
        digest, waiting = hashlib.sha256(), iter(substitutes)
        substitute = next(waiting, None)
        for position, path in enumerate(self):
            if substitute and substitute[0] == position:
                path, substitute = substitute[1], next(waiting, None)
            digest.update(os.fsencode(path) + b"\0")
        return digest.hexdigest()

    def close(self) -> None:
        self._table.close()


def _require_path(image: object) -> PathLike:
    if not isinstance(image, str | os.PathLike):
        raise CaffeError(f"expected the path of an image, found {type(image).__name__}; forward takes those")
    return image


def _listed(list_file: str, encoding: str | None) -> Iterator[str]:
    try:
        with open_list(list_file, encoding) as listed:
            for number, line in enumerate(listed.lines, 1):
                if "\0" in line or len(line) >= _LONGEST_LINE:
                    raise CaffeError(f"line {number} is no path")
                if line:
                    yield _locate(line.lstrip(), listed.encoding, os.path.dirname(list_file))
    except CaffeError as error:
        raise CaffeError(f"{error}; give a folder, or a text file with one image path a line") from None


def _locate(line: str, encoding: str, list_folder: str) -> str:
    """A line may end in labels, as Caffe's lists do. A relative path starts at the list's folder, or else here."""
    unlabelled = _LABELS.sub("", line)
    return locate([unlabelled, line], encoding, [list_folder, ""])


def locate(texts: Sequence[str], encoding: str, folders: Sequence[str]) -> str:
    """The first of these paths from a list that is in one of the folders; failing that, the first in the first."""
    names = (name for text in texts for name in _spellings(text, encoding))
    candidates = (os.path.join(folder, name) for name in names for folder in folders)
    return next(filter(os.path.exists, candidates), os.path.join(folders[0], native_path(texts[0])))


def _spellings(text: str, encoding: str) -> Iterator[str]:
    """On POSIX a file's name is bytes, which may be in the list's own code page. The list may be from Windows."""
    yield native_path(text)
    if os.name == "posix":
        yield os.fsdecode(text.encode(encoding, "surrogateescape"))
        yield native_path(text).replace("\\", "/")
