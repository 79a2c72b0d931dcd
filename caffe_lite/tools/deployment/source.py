"""The model that was given: which file is which, and what they hold."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.formats.caffemodel import is_binary_net
from caffe_lite.formats.definition import read_stored_definition, read_tolerantly
from caffe_lite.formats.streams import reading
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter
from caffe_lite.support.files import PathLike
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards import Card, card_beside
from caffe_lite.tools.inventory.lone_weights import holds_weights


class SourceModel(NamedTuple):
    prototxt: str | None  # None for a caffemodel alone
    weights: str
    definition: NetParameter  # with the layers of all phases
    weight_shapes: dict[str, list[Shape]]  # by name, for the layers that have weights
    unreadable: dict[str, str]  # by name, why a layer's settings are not known. Only a layer that stays needs them
    training_inputs: formats.TrainingInputs  # the data layers that the weights remember
    card: Card  # empty if it has none

    @property
    def origin(self) -> str:
        """The file that the layers come from."""
        return self.prototxt or self.weights

    @property
    def files(self) -> list[str]:
        return [file for file in (self.prototxt, self.weights) if file]

    def has_weights_for(self, layer: LayerParameter) -> bool:
        """Its own, or some that it shares."""
        return layer.name in self.weight_shapes or any(spec.name for spec in layer.param)

    def require_readable(self, layers: Iterable[LayerParameter]) -> None:
        for layer in layers:
            if layer.name in self.unreadable:
                raise CaffeError(f'{self.origin}: layer "{layer.name}" ({layer.type}) {self.unreadable[layer.name]}')


def read_source(files: Sequence[PathLike]) -> SourceModel:
    """From a prototxt and its weights in either order, or from a caffemodel alone."""
    paths = [os.fspath(file) for file in files]
    weights = [path for path in paths if holds_weights(path)]
    others = [path for path in paths if path not in weights]
    if len(paths) == 1 and not weights:
        read_tolerantly(paths[0])  # says what it is, if it is no prototxt either
        raise CaffeError(f"{paths[0]} holds no weights: give its caffemodel too")
    if len(paths) == 2 and not weights:
        read_tolerantly(paths[0])
        formats.read_weights(paths[1])  # says what it is in their place
    if len(weights) != 1 or len(others) > 1:
        raise CaffeError(f"expected one file of weights and at most one prototxt, found {', '.join(paths) or 'none'}")
    prototxt = others[0] if others else None
    stored = formats.read_weights(weights[0])
    shapes = {entry.name: [blob.values.shape for blob in entry.blobs] for entry in stored if entry.blobs}
    definition, unreadable = _from_prototxt(prototxt) if prototxt else _from_caffemodel(weights[0])
    if not any(layer.name in shapes for layer in definition.layer):
        raise CaffeError(f"{weights[0]} has weights for no layer of {prototxt or 'its net'}")
    remembered = formats.TrainingInputs.among(weights[0], (entry.as_data_layer for entry in stored))
    return SourceModel(
        prototxt, weights[0], definition, shapes, unreadable, remembered, card_beside(weights[0]) or Card()
    )


def _from_prototxt(path: str) -> tuple[NetParameter, dict[str, str]]:
    definition, unknown = read_tolerantly(path)
    if any(not field.layer for field in unknown):
        formats.read_definition(path)  # names the field and its line
    return definition, {
        field.layer: f'has the unknown field "{".".join(field.path)}", perhaps from a fork that is not supported'
        for field in reversed(unknown)
    }


def _from_caffemodel(path: str) -> tuple[NetParameter, dict[str, str]]:
    with reading(path, "weights") as stream:
        if not is_binary_net(stream):
            raise CaffeError("an HDF5 file does not hold its net: give the prototxt too")
    definition, doubtful = read_stored_definition(path)
    if not any(layer.bottom for layer in definition.layer):
        raise CaffeError(f"{path} holds weights, but not how their layers connect: give the prototxt too")
    for layer in definition.layer:
        layer.ClearField("blobs")
    reason = (
        "has a fork's settings, which a caffemodel stores under numbers that forks disagree on: give the prototxt too"
    )
    return definition, dict.fromkeys(doubtful, reason)
