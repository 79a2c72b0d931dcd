"""Matches stored weights to a net's layers, by name."""

from collections.abc import Iterable, Sequence

import numpy as np

from caffe_lite.core import fillers
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, some_of
from caffe_lite.formats import StoredLayer
from caffe_lite.layer import Layer

Arrays = Sequence[np.ndarray | None]  # a layer's weights, with None for a blob that keeps what it has

_NAMES_SHOWN = 4


def by_name(layers: Sequence[Layer]) -> dict[str, Layer]:
    """As in Caffe, the first layer of a name stands for it."""
    return {layer.name: layer for layer in reversed(layers)}


def match(layers: Sequence[Layer], stored: Sequence[StoredLayer]) -> dict[Layer, Arrays]:
    """The weights for each layer that has an entry, in the shapes that it needs."""
    targets = by_name(layers)
    matched = [(targets[entry.name], entry) for entry in stored if entry.name in targets]
    if not any(entry.blobs for _, entry in matched) and (any(layer.blobs for layer in layers) or not matched):
        ours, theirs = (
            some_of([item.name for item in items if item.blobs], _NAMES_SHOWN) for items in (layers, stored)
        )
        if ours or theirs:
            raise CaffeError(
                f"the weights match no layer: they are for {theirs or 'none'}; the net needs {ours or 'none'}"
            )
    return {layer: _arrays_for(layer, entry) for layer, entry in matched}


def still_unloaded(layers: Sequence[Layer], loaded: Iterable[Layer]) -> list[str]:
    """The names of the layers with a blob that neither they nor a layer that shares it have loaded."""
    given = {blob.storage for layer in loaded for blob in layer.blobs}
    unloaded = [layer for layer in layers if any(blob.storage not in given for blob in layer.blobs)]
    return [layer.name for layer in unloaded if layer.needs_stored_weights()]


def require_weights(layers: Iterable[Layer]) -> None:
    """Raise if any of these layers would answer from its fillers. Weights count however they came."""
    if names := [layer.name for layer in layers if _has_only_fillers(layer)]:
        raise CaffeError(
            f"there are no weights for {some_of(names, _NAMES_SHOWN)}, so the results would mean nothing: "
            "give a caffemodel whose layers have the prototxt's names"
        )


def _has_only_fillers(layer: Layer) -> bool:
    """Weights that were set by hand may leave a bias as it was, but nothing that is random."""
    if all(blob.storage.filler is None for blob in layer.blobs) or not layer.needs_stored_weights():
        return False
    fillings = [fillers.untouched_filling(blob.storage, blob.count) for blob in layer.blobs]
    untouched = [filling for filling in fillings if filling]
    return len(untouched) == len(layer.blobs) or any(filling.is_random for filling in untouched)


def by_owner(layers: Sequence[Layer], values: Sequence[Sequence[np.ndarray]]) -> dict[str, dict[int, np.ndarray]]:
    """Each layer's values, without those that an earlier layer shares: what an HDF5 file holds."""
    owners: dict[Storage, Layer] = {}
    found: dict[str, dict[int, np.ndarray]] = {}
    for layer, arrays in zip(layers, values):
        owned = [i for i, blob in enumerate(layer.blobs) if owners.setdefault(blob.storage, layer) is layer]
        found.setdefault(layer.name, {index: arrays[index] for index in owned})
    return found


def _arrays_for(layer: Layer, entry: StoredLayer) -> Arrays:
    shapes = dict(enumerate(layer.shapes_to_load([blob.values.shape for blob in entry.blobs])))
    arrays: list[np.ndarray | None] = [None] * len(shapes)
    if entry.indices is not None:  # HDF5 files hold a shared blob under its owner alone
        shared = {index for index, spec in enumerate(layer.layer_param.param) if spec.name}
        shapes = {index: shape for index, shape in shapes.items() if index in entry.indices or index not in shared}
    if len(entry.blobs) != len(shapes):
        raise layer.error(f"expected {len(shapes)} weight blob(s), found {len(entry.blobs)}")
    for (index, shape), blob in zip(shapes.items(), entry.blobs):
        if not blob.fits(shape):
            raise layer.error(f"expected weight blob {index} to have the shape {shape}, found {blob.values.shape}")
        arrays[index] = blob.values.reshape(shape)
    return arrays
