"""The folder that extract writes: manifest.json, and shards that are each whole or absent.

docs/commands.md describes the format. Nothing in it is pickled, so NumPy and json are enough to read it.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.support.files import PathLike, write_json, writing
from caffe_lite.support.imports import import_whole
from caffe_lite.support.scratch import remove_abandoned
from caffe_lite.support.shapes import ceil_div
from caffe_lite.tools.streaming.listing import ImageList

FORMAT, VERSION = "caffe_lite.extract", 1
_MANIFEST = "manifest.json"
_LOCK = ".lock"

Column = np.ndarray | list[np.ndarray]  # a row for each image; a list if the rows differ in shape


class Skipped(NamedTuple):
    """An image that could not be read."""

    position: int  # in the job's list of images
    path: str
    reason: str


class Row(NamedTuple):
    """One image: its place in the job's list, its path, and its blobs by name."""

    position: int
    path: str
    blobs: dict[str, np.ndarray]


class Shard(NamedTuple):
    """The results for consecutive images of the list."""

    number: int
    positions: list[int]
    paths: list[str]
    blobs: dict[str, Column]
    skipped: list[Skipped]


class Work(NamedTuple):
    """A shard, or a part of one, with what its rows were made from."""

    shard: Shard
    digests: dict[int, str]  # of the images' files, by position


class Features:
    """Reads a folder that `extract` wrote. Iterating gives a Row for each image, with one shard in memory at a time.

    A folder whose job has not finished is refused, unless `partial` asks for whatever is there.
    """

    def __init__(self, folder: PathLike, partial: bool = False) -> None:
        self.folder = Path(folder)
        self.manifest = _read_manifest(self.folder)
        self.blob_names: list[str] = self.manifest["blobs"]
        self._numbers = range(ceil_div(self.manifest["image_count"], self.manifest["shard_size"]))
        missing = sum(not self._path(number).exists() for number in self._numbers)
        if missing and not partial:
            raise CaffeError(
                f"{folder} lacks {missing} of its {len(self._numbers)} shards: run extract again to finish"
            )

    def __iter__(self) -> Iterator[Row]:
        for shard in self.shards():
            yield from _rows(shard).values()

    def shards(self, blobs: list[str] | None = None) -> Iterator[Shard]:
        """In order, with all the blobs or only those named."""
        if unknown := [name for name in blobs or () if name not in self.blob_names]:
            raise CaffeError(f'{self.folder} has no blob "{unknown[0]}"; it has {", ".join(self.blob_names)}')
        return (self.shard(number, blobs) for number in self._numbers if self._path(number).exists())

    def skipped(self) -> Iterator[Skipped]:
        """The images that could not be read, in order."""
        return (image for shard in self.shards([]) for image in shard.skipped)

    def shard(self, number: int, blobs: list[str] | None = None) -> Shard:
        """One shard by its number, with all the blobs or only those named."""
        path = self._path(number)
        try:
            with open(path, "rb") as file, np.load(file) as archive:
                names = self.blob_names if blobs is None else blobs
                columns = {name: _unpack(archive, self.blob_names.index(name)) for name in names}
                skipped = zip(*(archive[f"skipped_{field}s"].tolist() for field in Skipped._fields))
                positions, paths = archive["positions"].tolist(), archive["paths"].tolist()
                return Shard(number, positions, paths, columns, [Skipped(*fields) for fields in skipped])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise CaffeError(f"{path}: cannot read the shard ({error}); delete it and run extract again") from None

    def _path(self, number: int) -> Path:
        return self.folder / f"shard-{number:06d}.npz"


@contextmanager
def claimed(folder: PathLike) -> Iterator[None]:
    """Makes the folder, and keeps every other run out of it. The system frees the lock of a run that is killed."""
    filelock, path = import_whole("filelock"), Path(folder, _LOCK)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise CaffeError(f"another run of extract is writing to {folder}: wait for it, or stop it") from None
    except OSError as error:
        raise CaffeError(f"{folder}: cannot make the folder, or write in it: {error.strerror}") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


class Store(Features):
    """The writing side. It starts a folder that is `claimed`, or carries on in one that the same job started."""

    def __init__(self, folder: PathLike, job: dict[str, Any], listing: ImageList) -> None:
        ours = json.loads(json.dumps({"format": FORMAT, "version": VERSION, **job}))
        path = Path(folder)
        if not (path / _MANIFEST).exists():
            if any(not entry.name.startswith(".") for entry in path.iterdir()):
                raise CaffeError(f"{folder} holds files that extract did not write: choose a new or empty folder")
            write_json(path / _MANIFEST, ours)
        super().__init__(folder, partial=True)
        differing = [key for key in ours if self.manifest.get(key) != ours[key]]
        if differing == ["image_list"] and self._differs_only_where_skipped(listing):
            write_json(path / _MANIFEST, ours)
        elif differing:
            what = ", ".join(differing).replace("_", " ")
            advice = "choose another folder"
            if "preprocessing" in differing:  # which need not have been given, and so is easily missed
                advice += f", or resume with what it had, {json.dumps(self.manifest.get('preprocessing'))}"
            raise CaffeError(f"{folder} was started by a job that differs in its {what}: {advice}")
        remove_abandoned(path)

    def _differs_only_where_skipped(self, listing: ImageList) -> bool:
        """Where a listed image lies is only known once it is there, and a path that failed may have been corrected."""
        shards = filter(None, map(self.finished, self._numbers))
        tried = ((image.position, image.path) for shard in shards for image in shard.skipped)
        return listing.digest(tried) == self.manifest["image_list"]

    def finished(self, number: int) -> Shard | None:
        """A shard without its blobs, if it is there and was not cut short."""
        try:
            return self.shard(number, [])
        except CaffeError:
            return None

    def digests(self, shard: Shard) -> dict[int, str]:
        """Of the images of a finished shard, by position. A row may have none."""
        with open(self._path(shard.number), "rb") as file, np.load(file) as archive:
            listed = archive["digests"].astype(str).tolist() if "digests" in archive else []
        return {position: digest for position, digest in zip(shard.positions, listed) if digest}

    def written_at(self, shard: Shard) -> float:
        return self._path(shard.number).stat().st_mtime

    def update(self, again: Work) -> tuple[Shard, int]:
        """Put the images that were read again in their places in a stored shard.

        Return the whole shard, without its blobs, and how many of its images came out otherwise than before.
        """
        number = again.shard.number
        if not again.shard.paths and again.shard.skipped == (outline := self.shard(number, [])).skipped:
            return outline, 0
        stored = self.shard(number)
        before, after = _rows(stored), _rows(again.shard)
        lost = before.keys() & {image.position for image in again.shard.skipped}
        changed = [position for position, row in after.items() if not _is_same(row, before.get(position))]
        rows = [row for position, row in sorted((before | after).items()) if position not in lost]
        blobs = {name: _column([row.blobs[name] for row in rows], like) for name, like in stored.blobs.items()}
        merged = Shard(number, [row.position for row in rows], [row.path for row in rows], blobs, again.shard.skipped)
        self.write(Work(merged, self.digests(stored) | again.digests))
        return merged._replace(blobs={}), len(changed) + len(lost)

    def write(self, work: Work) -> None:
        shard = work.shard
        arrays: dict[str, Any] = {"positions": np.array(shard.positions, np.int64), "paths": np.array(shard.paths, str)}
        arrays["digests"] = np.array([work.digests.get(position, "") for position in shard.positions], bytes)
        for field, kind in zip(Skipped._fields, (np.int64, str, str)):
            arrays[f"skipped_{field}s"] = np.array([getattr(image, field) for image in shard.skipped], kind)
        for slot, name in enumerate(self.blob_names):
            arrays.update(_pack(shard.blobs[name], slot))
        with writing(self._path(shard.number)) as stream:
            np.savez(stream, **arrays)


def _rows(shard: Shard) -> dict[int, Row]:
    """By position."""
    return {
        position: Row(position, path, {name: column[index] for name, column in shard.blobs.items()})
        for index, (position, path) in enumerate(zip(shard.positions, shard.paths))
    }


def _is_same(new: Row, old: Row | None) -> bool:
    """But for the rounding, which another size of batch changes."""
    if old is None:
        return False
    pairs = [(values, old.blobs[name]) for name, values in new.blobs.items()]
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=1e-5) for a, b in pairs)


def _column(rows: list[np.ndarray], earlier: Column) -> Column:
    if not rows:
        return earlier[:0] if isinstance(earlier, np.ndarray) else np.empty((0, *earlier[0].shape), np.float32)
    return np.stack(rows) if len({row.shape for row in rows}) == 1 else rows


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CaffeError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise CaffeError(f"{path} was not written by extract")
    if manifest.get("version") != VERSION:
        raise CaffeError(f"{path}: expected version {VERSION} of the format, found {manifest.get('version')}")
    for key, kind in ("blobs", list), ("image_count", int), ("shard_size", int):
        if not manifest.get(key) or not isinstance(manifest[key], kind):
            raise CaffeError(f'{path} is damaged: "{key}" is {manifest.get(key)!r}')
    return manifest


def _pack(column: Column, slot: int) -> dict[str, np.ndarray]:
    if isinstance(column, np.ndarray):
        return {f"blob_{slot}": column}
    values = np.concatenate([row.ravel() for row in column])
    return {f"blob_{slot}": values, f"shapes_{slot}": np.array([row.shape for row in column], np.int64)}


def _unpack(archive: Mapping[str, np.ndarray], slot: int) -> Column:
    values = archive[f"blob_{slot}"]
    if f"shapes_{slot}" not in archive:
        return values
    shapes = archive[f"shapes_{slot}"].tolist()
    parts = np.split(values, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes)]
