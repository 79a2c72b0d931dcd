"""Weights in HDF5, where Caffe keeps blob i of a layer as the dataset data/<layer>/<i>."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.blobs import StoredBlob, StoredLayer, allocate, checked_count
from caffe_lite.formats.impostors import HDF5_SIGNATURE
from caffe_lite.formats.names import decode_name
from caffe_lite.formats.streams import Stream, size_of
from caffe_lite.support.files import PathLike, writing
from caffe_lite.support.imports import import_extra
from caffe_lite.support.limits import MAX_LAYERS

_TRUE_NAME = "layer_name"  # an attribute, in UTF-8 bytes, on the group of a layer whose name cannot be a path
_MAX_COMPRESSION = 1032  # deflate's best ratio
_MAX_UNWRITTEN_BYTES = 1 << 30  # of a file's values; beyond this it is more likely damaged than left blank
_LEAST_USER_BLOCK = 512


def is_hdf5(stream: Stream) -> bool:
    """A block of the user's own, whose size is a power of two, may come before the signature."""
    size, start, found = size_of(stream), 0, False
    while start < size and not found:
        stream.seek(start)
        found = stream.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE
        start = max(2 * start, _LEAST_USER_BLOCK)
    stream.seek(0)
    return found


def read_hdf5_weights(stream: Stream) -> list[StoredLayer]:
    h5py = import_extra("h5py", "hdf5")
    size = size_of(stream)
    try:
        with h5py.File(stream, "r") as file:
            if "history" in file and "iter" in file:
                raise CaffeError("expected weights, but the file is a solverstate; use the .caffemodel.h5 beside it")
            if link := file.visititems_links(lambda name, link: name if isinstance(link, h5py.ExternalLink) else None):
                raise CaffeError(f'"{link}" is a link to another file')
            if not isinstance(file.get("data"), h5py.Group):
                raise CaffeError(f'expected Caffe\'s HDF5 weights, in a group "data"; found {list(file)[:8]}')
            members = dict(_members(file["data"], h5py))
            check_datasets([member for member in members.values() if isinstance(member, h5py.Dataset)], size)
            return _read_layers(members, h5py)
    except CaffeError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise CaffeError(f"the HDF5 file is truncated or damaged: {error}") from error


def _members(top: Any, h5py: Any) -> Iterator[tuple[str, Any]]:
    """Everything within a group, under each name that it has. A group comes before its members."""
    waiting = [("", [top])]
    for prefix, lineage in waiting:
        *parents, group = lineage
        if group in parents:
            raise CaffeError(f'the link "data/{prefix}" leads in a circle')
        if len(waiting) > MAX_LAYERS:
            raise CaffeError(f"there are more groups than the limit of {MAX_LAYERS:,}")
        for key in group:
            path, member = prefix + (decode_name(key) if isinstance(key, bytes) else key), group[key]
            yield path, member
            if isinstance(member, h5py.Group):
                waiting.append((f"{path}/", [*lineage, member]))


def _read_layers(members: dict[str, Any], h5py: Any) -> list[StoredLayer]:
    names: dict[str, str] = {}
    blobs: dict[str, dict[int, StoredBlob]] = {}
    for path, member in members.items():
        if isinstance(member, h5py.Group):
            names[path] = decode_name(member.attrs[_TRUE_NAME].tobytes()) if _TRUE_NAME in member.attrs else path
            if not len(member):
                blobs[path] = {}
            continue
        group, _, index = path.rpartition("/")
        if not (group and index.isdecimal() and isinstance(member, h5py.Dataset)):
            raise CaffeError(f'dataset "data/{path}": expected datasets named data/<layer>/<number>')
        blobs.setdefault(group, {})[int(index)] = StoredBlob(read_dataset(member))
    if not blobs:
        raise CaffeError("the HDF5 file holds no layers")
    return [StoredLayer(names[path], [own[i] for i in sorted(own)], sorted(own)) for path, own in blobs.items()]


def check_datasets(datasets: Sequence[Any], file_size: int) -> None:
    """Refuse what is not numbers in this file, or claims far more memory than the file could fill."""
    room = _MAX_COMPRESSION * file_size + _MAX_UNWRITTEN_BYTES
    for dataset in datasets:
        try:
            if dataset.shape is None or dataset.dtype.kind not in "fiu":
                raise CaffeError(f"expected numbers, found {dataset.dtype if dataset.shape is not None else 'nothing'}")
            if dataset.external or dataset.is_virtual:
                raise CaffeError("its values are kept in another file")
            count = checked_count(dataset.shape)
            room -= count * np.float32().itemsize
            if room < 0:
                raise CaffeError(f"the shape {dataset.shape} needs {count:,} values; the file has {file_size:,} bytes")
        except CaffeError as error:
            raise CaffeError(f'dataset "{str(dataset.name).lstrip("/")}": {error}') from None


def read_dataset(dataset: Any) -> np.ndarray:
    """The float32 values of a dataset that has been checked."""
    values = allocate(dataset.shape)
    values[...] = 0  # a file may ask for what was never written to be left as it is
    if values.size:
        dataset.read_direct(values)
    return values


def write_hdf5_weights(path: PathLike, layers: Mapping[str, Mapping[int, np.ndarray]]) -> None:
    """Write each layer's blobs under their indices. A name with slashes becomes groups within groups."""
    h5py = import_extra("h5py", "hdf5")
    with writing(path, fails_late=True) as stream, h5py.File(stream, "w") as file:
        data = file.create_group("data")
        for position, (name, blobs) in enumerate(layers.items()):
            if _can_be_path(name, layers):
                group = data.require_group(name)
            else:
                group = data.create_group(f"<layer {position}>")
                group.attrs[_TRUE_NAME] = np.frombuffer(name.encode(), np.uint8)
            for index, values in blobs.items():
                group.create_dataset(str(index), data=np.asarray(values, np.float32))


def _can_be_path(name: str, layers: Mapping[str, Any]) -> bool:
    """HDF5 drops empty parts and dots, and the layer "a/0" would take the place of the first blob of "a"."""
    parts = name.split("/")
    shadows_blob = any(part.isdecimal() and "/".join(parts[:i]) in layers for i, part in enumerate(parts))
    return not (shadows_blob or "" in parts or "." in parts or "\0" in name or name.startswith("<layer "))
