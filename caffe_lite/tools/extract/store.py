"""The folder that extract writes: manifest.json, and shards that are each whole or absent.

docs/commands.md describes the format. Nothing in it is pickled, so NumPy and json are enough to read it.
"""

import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.support.files import PathLike, atomic_path
from caffe_lite.support.scratch import remove_abandoned
from caffe_lite.tools.extract.listing import ImageList

FORMAT, VERSION = "caffe_lite.extract", 1
_MANIFEST = "manifest.json"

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


class Features:
    """Reads a folder that `extract` wrote. Iterating gives a Row for each image, with one shard in memory at a time.

    A folder whose job has not finished is refused, unless `partial` asks for whatever is there.
    """

    def __init__(self, folder: PathLike, partial: bool = False) -> None:
        self.folder = Path(folder)
        self.manifest = _read_manifest(self.folder)
        self.blob_names: list[str] = self.manifest["blobs"]
        self._numbers = range(-(-self.manifest["image_count"] // self.manifest["shard_size"]))
        missing = sum(not self._path(number).exists() for number in self._numbers)
        if missing and not partial:
            raise CaffeError(
                f"{folder} lacks {missing} of its {len(self._numbers)} shards: run extract again to finish"
            )

    def __iter__(self) -> Iterator[Row]:
        for shard in self.shards():
            for row, (position, path) in enumerate(zip(shard.positions, shard.paths)):
                yield Row(position, path, {name: column[row] for name, column in shard.blobs.items()})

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


class Store(Features):
    """The writing side. It starts a folder, or carries on in one that the same job started."""

    def __init__(self, folder: PathLike, job: dict[str, Any], listing: ImageList) -> None:
        ours = json.loads(json.dumps({"format": FORMAT, "version": VERSION, **job}))
        path = Path(folder)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CaffeError(f"{folder}: cannot make the folder: {error.strerror}") from None
        if not (path / _MANIFEST).exists():
            if any(not entry.name.startswith(".") for entry in path.iterdir()):
                raise CaffeError(f"{folder} holds files that extract did not write: choose a new or empty folder")
            _write_manifest(path, ours)
        super().__init__(folder, partial=True)
        differing = [key for key in ours if self.manifest.get(key) != ours[key]]
        if differing == ["image_list"] and self._differs_only_where_skipped(listing):
            _write_manifest(path, ours)
        elif differing:
            what = ", ".join(differing).replace("_", " ")
            raise CaffeError(f"{folder} was started by a job that differs in its {what}: choose another folder")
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

    def complete(self, retried: Shard) -> Shard:
        """Add what became of a stored shard's skipped images to it. Return the whole shard, without its blobs."""
        stored = self.shard(retried.number, [])
        if not retried.paths and retried.skipped == stored.skipped:
            return stored
        merged = _merged(self.shard(retried.number), retried)
        self.write(merged)
        return merged._replace(blobs={})

    def write(self, shard: Shard) -> None:
        arrays: dict[str, Any] = {"positions": np.array(shard.positions, np.int64), "paths": np.array(shard.paths, str)}
        for field, kind in zip(Skipped._fields, (np.int64, str, str)):
            arrays[f"skipped_{field}s"] = np.array([getattr(image, field) for image in shard.skipped], kind)
        for slot, name in enumerate(self.blob_names):
            arrays.update(_pack(shard.blobs[name], slot))
        _write_durably(self._path(shard.number), lambda file: np.savez(file, **arrays))


def _merged(stored: Shard, retried: Shard) -> Shard:
    positions, paths = stored.positions + retried.positions, stored.paths + retried.paths
    order = np.argsort(positions)
    blobs: dict[str, Column] = {}
    for name, column in stored.blobs.items():
        rows = [*column, *retried.blobs[name]]
        rows = [rows[index] for index in order]
        is_regular = len({row.shape for row in rows}) == 1
        blobs[name] = np.stack(rows) if is_regular else rows or column
    return Shard(stored.number, sorted(positions), [paths[index] for index in order], blobs, retried.skipped)


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    _write_durably(folder / _MANIFEST, lambda file: file.write(json.dumps(manifest, indent=2).encode() + b"\n"))


def _write_durably(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """On the disk before it has its name, so that not even a power cut leaves half a file under it."""
    try:
        with atomic_path(path) as scratch, open(scratch, "wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise CaffeError(f"cannot write {path}: {error.strerror or error}") from None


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
