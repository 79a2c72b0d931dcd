"""The files that data layers read and write: lists of images, LMDBs of Datum messages, and rows in HDF5.

A prototxt may point to any file, such as a private one. So an error gives a place in the file, and none of its text.
"""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from caffe_lite.errors import CaffeError
from caffe_lite.formats.hdf5 import check_datasets, is_hdf5, read_dataset
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.opencv_images import read_planes
from caffe_lite.formats.streams import head_of, reading, size_of
from caffe_lite.formats.text import read_lines
from caffe_lite.proto.caffe_pb2 import Datum
from caffe_lite.support.files import amending, native_path, writing
from caffe_lite.support.imports import import_extra
from caffe_lite.support.locks import new_lock

_LABEL = re.compile(r"[-+]?[0-9]{1,10}(\.0*)?")
_lmdb_lock = new_lock()  # a process may have a database open only once


class ListedImage(NamedTuple):
    line: int
    path: str
    label: int


@contextmanager
def unnamed(listed: str, stand_in: str) -> Iterator[None]:
    """For opening a path that a list gives. An error has `stand_in` in the place of the path."""
    try:
        yield
    except CaffeError as error:
        reason = str(error).removeprefix(f"{listed}: ").replace(repr(listed), "it")
        raise CaffeError(f"{stand_in}: {reason}") from None


def read_listed_image(path: str, color: bool, stand_in: str = "its image") -> np.ndarray:
    """Height x width x channels, in blue, green and red."""
    with unnamed(path, stand_in):
        return read_planes(path, color).transpose(1, 2, 0)


def _numbered_lines(path: str) -> list[tuple[int, str]]:
    lines = [(number, native_path(line.strip())) for number, line in enumerate(read_lines(path), 1) if line]
    if not lines:
        raise CaffeError(f"{path}: the list is empty")
    return lines


def read_image_list(path: str, prefix: str = "") -> list[ListedImage]:
    """Lines of a path, which may hold spaces, and a whole number. A list with no labels at all gives zeros."""
    lines = [(number, line, line.rsplit(None, 1)) for number, line in _numbered_lines(path)]
    labelled = [len(parts) == 2 and bool(_LABEL.fullmatch(parts[1])) for _, _, parts in lines]
    if all(labelled):
        return [ListedImage(number, prefix + name, int(float(label))) for number, _, (name, label) in lines]
    if not any(labelled) and os.path.exists(prefix + lines[0][1]):
        return [ListedImage(number, prefix + line, 0) for number, line, _ in lines]
    number, _, _ = lines[labelled.index(False)]
    raise CaffeError(f"{path}, line {number}: expected the path of an image, a space and a whole number")


def read_image_pairs(path: str, prefix: str = "") -> list[tuple[int, str, str]]:
    """Lines of two paths without spaces. Each pair comes after the number of its line."""
    pairs = []
    for number, line in _numbered_lines(path):
        paths = line.split()
        if len(paths) != 2:
            raise CaffeError(f"{path}, line {number}: expected two paths with a space between, found {len(paths)}")
        pairs.append((number, prefix + paths[0], prefix + paths[1]))
    return pairs


def read_lmdb(path: str, after: bytes | None, count: int) -> list[tuple[bytes, bytes]]:
    """So many keys and records that follow a key, going on from the first after the last. Nothing stays open."""
    lmdb = import_extra("lmdb", "lmdb")
    file = os.path.join(path, "data.mdb") if os.path.isdir(path) else path
    if not os.path.isfile(file):
        is_leveldb = os.path.isfile(os.path.join(path, "CURRENT"))
        raise CaffeError(f"{path}: " + ("this is a LevelDB, which is not supported" if is_leveldb else "no such LMDB"))
    from caffe_lite.support.lmdb_records import Truncated, read_records

    try:
        with _lmdb_lock:
            records = read_records(file, after, count)
    except Truncated:
        raise CaffeError(f"{path}: the LMDB is truncated: its {os.path.getsize(file):,} bytes lack a record") from None
    except lmdb.Error as error:
        raise CaffeError(f"{path}: cannot read the LMDB: {error}") from error
    if not records:
        raise CaffeError(f"{path}: the LMDB is empty")
    return records


def parse_datum(record: bytes) -> Datum:
    try:
        return Datum.FromString(record)
    except DecodeError:
        raise CaffeError("expected a Datum message, found other bytes") from None


def raw_values(datum: Datum) -> np.ndarray:
    """The channels x height x width values of a Datum that is not an encoded image."""
    shape = datum.channels, datum.height, datum.width
    values = np.frombuffer(datum.data, np.uint8) if datum.data else np.array(datum.float_data, np.float32)
    if min(shape) < 1 or values.size != math.prod(shape):
        raise CaffeError(f"expected a Datum whose values fill its shape, found {values.size} for the shape {shape}")
    return values.reshape(shape)


def read_hdf5_list(path: str) -> list[tuple[int, str]]:
    """Paths, each after its line's number. As in Caffe, spaces separate paths too, unless the line names a file."""
    with reading(path, "list") as stream:
        if is_hdf5(stream):
            raise CaffeError("expected a text file that lists HDF5 files, found an HDF5 file itself")
    return [
        (number, name)
        for number, line in _numbered_lines(path)
        for name in ([line] if os.path.exists(line) else line.split())
    ]


def read_hdf5_rows(path: str, names: Sequence[str]) -> list[np.ndarray]:
    """The named datasets in float32. They have the same number of rows, and at least one."""
    h5py = import_extra("h5py", "hdf5")
    with reading(path, "HDF5 file") as stream:
        if not is_hdf5(stream):
            refuse_impostor(head_of(stream), "an HDF5 file")
        size = size_of(stream)
        try:
            with h5py.File(stream, "r") as file:
                datasets = [_dataset(file, name, os.path.dirname(path), h5py) for name in names]
                linked = [dataset.file.id.get_filesize() for dataset in datasets if dataset.file != file]
                check_datasets(datasets, size + sum(linked))
                arrays = list(map(read_dataset, datasets))
        except CaffeError:
            raise
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
            raise CaffeError(f"not an HDF5 file, or a damaged one: {error}") from error
        rows = {array.shape[:1] for array in arrays}
        if len(rows) > 1 or rows & {(), (0,)}:
            shapes = {name: array.shape for name, array in zip(names, arrays)}
            raise CaffeError(f"expected the same number of rows in each dataset, and at least one; found {shapes}")
        return arrays


def _dataset(file: Any, name: str, folder: str, h5py: Any) -> Any:
    """As in Caffe, a link to another file is followed, from this file's folder."""
    access = h5py.h5p.create(h5py.h5p.LINK_ACCESS)
    access.set_elink_fapl(h5py.h5p.create(h5py.h5p.FILE_ACCESS))  # or every file would be read from our stream
    access.set_elink_prefix(os.fsencode(os.path.abspath(folder)))
    try:
        found = h5py.h5o.open(file.id, name.encode(), lapl=access)
    except KeyError:
        found = None
    if isinstance(found, h5py.h5d.DatasetID):
        return h5py.Dataset(found)
    if isinstance(file.get(name, getlink=True), h5py.ExternalLink):
        raise CaffeError(f'"{name}" is a link to a dataset in another file, which cannot be opened')
    raise CaffeError(f'there is no dataset "{name}"')


def write_hdf5_rows(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """A new file, whose datasets can grow."""
    h5py = import_extra("h5py", "hdf5")
    with writing(path, fails_late=True) as stream, h5py.File(stream, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, maxshape=(None, *(size or None for size in array.shape[1:])))


def append_hdf5_rows(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Add rows to a file from `write_hdf5_rows`: to all its datasets, or to none."""
    h5py = import_extra("h5py", "hdf5")
    try:
        with amending(path) as stream, h5py.File(stream, "r+") as file:
            for name, array in arrays.items():
                if file[name].shape[1:] != array.shape[1:]:
                    raise CaffeError(f'{path}: "{name}" has rows of {file[name].shape[1:]}, not {array.shape[1:]}')
            for name, array in arrays.items():
                start = len(file[name])
                file[name].resize(start + len(array), axis=0)
                file[name][start:] = array
    except CaffeError:
        raise
    except (KeyError, TypeError, RuntimeError) as error:
        raise CaffeError(f"{path}: cannot append to the file: {error}") from error
