"""Weights in HDF5, where Caffe keeps blob i of a layer as the dataset data/<layer>/<i>."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.blobs import StoredBlob, StoredLayer, allocate, checked_count
from caffe_lite.formats.streams import Stream, size_of, writing
from caffe_lite.formats.text import decode_name
from caffe_lite.support.files import PathLike
from caffe_lite.support.imports import import_extra

_TRUE_NAME = "layer_name"  # an attribute, in UTF-8 bytes, on the group of a layer whose name cannot be a path
_MAX_COMPRESSION = 1032  # deflate's best ratio


def read_hdf5_weights(stream: Stream) -> list[StoredLayer]:
    h5py = import_extra("h5py", "hdf5")
    size = size_of(stream)
    try:
        with h5py.File(stream, "r") as file:
            if "history" in file and "iter" in file:
                raise CaffeError("expected weights, but the file is a solverstate; use the .caffemodel.h5 beside it")
            if not isinstance(file.get("data", getlink=True), h5py.HardLink) or not isinstance(
                file["data"], h5py.Group
            ):
                raise CaffeError(f'expected Caffe\'s HDF5 weights, in a group "data"; found {list(file)[:8]}')
            members: dict[Any, Any] = {}
            file["data"].visititems(members.__setitem__)  # follows no link out of the file
            return _read_layers(members, h5py, size)
    except CaffeError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise CaffeError(f"the HDF5 file is truncated or damaged: {error}") from error


def _read_layers(members: dict[Any, Any], h5py: Any, file_size: int) -> list[StoredLayer]:
    names: dict[str, str] = {}
    blobs: dict[str, dict[int, StoredBlob]] = {}
    for key, member in members.items():  # a group comes before its members
        path = decode_name(key) if isinstance(key, bytes) else key
        if isinstance(member, h5py.Group):
            names[path] = decode_name(member.attrs[_TRUE_NAME].tobytes()) if _TRUE_NAME in member.attrs else path
            if not len(member):
                blobs[path] = {}
            continue
        group, _, index = path.rpartition("/")
        try:
            if not (group and index.isdecimal() and isinstance(member, h5py.Dataset)):
                raise CaffeError("expected datasets named data/<layer>/<number>")
            blobs.setdefault(group, {})[int(index)] = read_dataset(member, file_size)
        except CaffeError as error:
            raise CaffeError(f'dataset "data/{path}": {error}') from None
    if not blobs:
        raise CaffeError("the HDF5 file holds no layers")
    return [StoredLayer(names[path], [own[i] for i in sorted(own)], sorted(own)) for path, own in blobs.items()]


def read_dataset(dataset: Any, file_size: int) -> StoredBlob:
    if dataset.shape is None or dataset.dtype.kind not in "fiu":
        raise CaffeError(f"expected numbers, found {dataset.dtype if dataset.shape is not None else 'nothing'}")
    if dataset.external or dataset.is_virtual:
        raise CaffeError("its values are kept in another file")
    count = checked_count(dataset.shape)
    stored_bytes = min(dataset.id.get_storage_size(), file_size)
    if count * dataset.dtype.itemsize > stored_bytes * (_MAX_COMPRESSION if dataset.compression else 1):
        raise CaffeError(f"a blob of shape {dataset.shape} needs {count:,} values, found {stored_bytes:,} bytes")
    values = allocate(dataset.shape)
    if count:
        dataset.read_direct(values)
    return StoredBlob(values)


def write_hdf5_weights(path: PathLike, layers: Mapping[str, Mapping[int, np.ndarray]]) -> None:
    """Write each layer's blobs under their indices. A name with slashes becomes groups within groups."""
    h5py = import_extra("h5py", "hdf5")
    with writing(path) as stream, h5py.File(stream, "w") as file:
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
