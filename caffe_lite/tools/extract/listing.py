"""The images of a job in a fixed order, kept on disk so that their number costs no memory."""

import codecs
import hashlib
import itertools
import os
import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator

from caffe_lite.errors import CaffeError
from caffe_lite.support.files import PathLike

Images = PathLike | Iterable[PathLike]

IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
)  # fmt: skip
_LONGEST_LINE = 1 << 16
_LABELS = re.compile(r"(\s+-?\d+(\.\d*)?)+$")


class ImageList:
    """Absolute paths: a folder's images at any depth, sorted; the lines of a list file; or the paths given."""

    def __init__(self, images: Images) -> None:
        self._order = "rowid"
        if not isinstance(images, str | os.PathLike):
            paths: Iterable[PathLike] = images
        elif os.path.isdir(images):
            paths, self._order = _walk(os.fspath(images)), "path"
        elif os.fspath(images).lower().endswith(IMAGE_SUFFIXES) and os.path.exists(images):
            paths = [images]
        else:
            paths = _listed(os.fspath(images))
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

    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in self:
            digest.update(os.fsencode(path) + b"\0")
        return digest.hexdigest()

    def close(self) -> None:
        self._table.close()


def _walk(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Hidden entries are left out. Links are followed, except back into a folder that is being walked."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if os.path.isdir(entry.path):
                    yield from _walk(entry.path, (*parents, real))
                elif entry.name.lower().endswith(IMAGE_SUFFIXES):
                    yield entry.path
    except OSError as error:
        raise CaffeError(f"{folder}: cannot list the folder: {error.strerror}") from None


def _listed(list_file: str) -> Iterator[str]:
    try:
        with open(list_file, "rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                if b"\0" in line or len(line) == _LONGEST_LINE:
                    raise CaffeError(f"{list_file}, line {number}: expected UTF-8 text with one image path a line")
                if (
                    text := line.removeprefix(codecs.BOM_UTF8)
                    .decode(sys.getfilesystemencoding(), "surrogateescape")
                    .strip()
                ):
                    yield _locate(text, os.path.dirname(list_file))
    except OSError as error:
        raise CaffeError(f"{list_file}: {error.strerror}") from None


def _locate(line: str, list_folder: str) -> str:
    """A line may end in labels, as Caffe's lists do. A relative path starts at the list's folder, or else here."""
    unlabelled = _LABELS.sub("", line)
    candidates = (os.path.join(folder, name) for name in (unlabelled, line) for folder in (list_folder, ""))
    return next(filter(os.path.exists, candidates), os.path.join(list_folder, unlabelled))
