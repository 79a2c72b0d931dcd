"""Matches stored weights to a net's layers, by name."""

from collections.abc import Iterable, Sequence

import numpy as np

from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.formats import StoredLayer
from caffe_lite.layer import Layer

_NAMES_SHOWN = 4


def by_name(layers: Sequence[Layer]) -> dict[str, Layer]:
    """As in Caffe, the first layer of a name stands for it."""
    return {layer.name: layer for layer in reversed(layers)}


def load(layers: Sequence[Layer], stored: Sequence[StoredLayer]) -> list[Layer]:
    """Load all that match, or nothing. Return the layers that were given weights."""
    targets = by_name(layers)
    matched = [(targets[entry.name], entry) for entry in stored if entry.name in targets]
    if not any(entry.blobs for _, entry in matched) and (any(layer.blobs for layer in layers) or not matched):
        ours, theirs = (_some([item.name for item in items if item.blobs]) for items in (layers, stored))
        if ours or theirs:
            raise CaffeError(
                f"the weights match no layer: they are for {theirs or 'none'}; the net needs {ours or 'none'}"
            )
    ready = [(layer, entry, _arrays_for(layer, entry)) for layer, entry in matched]
    for layer, entry, arrays in ready:
        if len(arrays) >= len(layer.blobs) or entry.indices is None:
            layer.take_shapes([array.shape for array in arrays.values()])
        for index, array in arrays.items():
            layer.blobs[index]._storage.assign(array)
    return [layer for layer, _ in matched]


def still_unloaded(layers: Sequence[Layer], loaded: Iterable[Layer]) -> list[str]:
    """The names of the layers with a blob that neither they nor a layer that shares it have loaded."""
    given = {blob._storage for layer in loaded for blob in layer.blobs}
    return [layer.name for layer in layers if any(blob._storage not in given for blob in layer.blobs)]


def share(layers: Sequence[Layer], sources: Sequence[Layer]) -> list[Layer]:
    """Have all that match use the sources' own blobs, or none. Return the layers that do."""
    targets = by_name(layers)
    pairs = [(targets[source.name], source) for source in sources if source.name in targets]
    for layer, source in pairs:
        shapes = [blob.shape for blob in source.blobs]
        if layer.shapes_to_load(shapes) != shapes:
            raise layer.error(f"cannot share weights of shapes {shapes}: it has {[b.shape for b in layer.blobs]}")
    for layer, source in pairs:
        layer.take_shapes([blob.shape for blob in source.blobs])
        for blob, original in zip(layer.blobs, source.blobs):
            blob.ShareData(original)
    return [layer for layer, _ in pairs]


def by_owner(layers: Sequence[Layer], values: Sequence[Sequence[np.ndarray]]) -> dict[str, dict[int, np.ndarray]]:
    """Each layer's values by their index, without those that an earlier layer shares: what an HDF5 file holds."""
    owners: dict[Storage, Layer] = {}
    found: dict[str, dict[int, np.ndarray]] = {}
    for layer, arrays in zip(layers, values):
        owned = [i for i, blob in enumerate(layer.blobs) if owners.setdefault(blob._storage, layer) is layer]
        found.setdefault(layer.name, {index: arrays[index] for index in owned})
    return found


def _some(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")


def _arrays_for(layer: Layer, entry: StoredLayer) -> dict[int, np.ndarray]:
    shapes = dict(enumerate(layer.shapes_to_load([blob.values.shape for blob in entry.blobs])))
    if entry.indices is not None:  # HDF5 files hold a shared blob under its owner alone
        shared = {index for index, spec in enumerate(layer.layer_param.param) if spec.name}
        shapes = {index: shape for index, shape in shapes.items() if index in entry.indices or index not in shared}
    if len(entry.blobs) != len(shapes):
        raise layer.error(f"expected {len(shapes)} weight blob(s), found {len(entry.blobs)}")
    for (index, shape), blob in zip(shapes.items(), entry.blobs):
        if not blob.fits(shape):
            raise layer.error(f"expected weight blob {index} to have the shape {shape}, found {blob.values.shape}")
    return {index: blob.values.reshape(shape) for (index, shape), blob in zip(shapes.items(), entry.blobs)}
