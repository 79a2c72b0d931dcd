"""What a pickled or copied Net consists of. Plans, device buffers and other blobs' values are made anew."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.assembly.wiring import Wiring
from caffe_lite.formats import CardFile, TrainingInputs
from caffe_lite.proto.caffe_pb2 import LayerParameter

# Stored pickles have these names for this module. They name their net's class first, whose import leads here.
sys.modules.update(dict.fromkeys(["caffe_lite.pickling", "caffe_lite.core.pickling"], sys.modules[__name__]))


class _Part(NamedTuple):
    """Stands for an attribute that is one of the net's own blobs or layers, which must stay so in the copy."""

    position: int


class _LayerState(NamedTuple):
    weights: list[np.ndarray]
    loaded: bool
    force_bypass_acl_path: bool
    precision: Any = None  # which not every stored pickle has


@dataclass
class NetState:
    definition: bytes
    allow_python_layers: bool
    layers: list[_LayerState]
    inputs: dict[int, np.ndarray]  # by blob number
    attributes: dict[str, Any]  # those that a subclass or the user added
    flags: dict[str, Any]  # those set through net.acl
    # Not every stored pickle has these.
    filler_seeds: tuple[tuple[int, int, int], ...] = ()  # a layer's position, a blob's index, and its filler's seed
    training_inputs: tuple[str, tuple[bytes, ...]] = "", ()  # their origin, and each LayerParameter
    card: tuple[str, bytes | None] | None = None  # its path and its content

    @classmethod
    def of(
        cls, wiring: Wiring, allow_python_layers: bool, added: dict[str, Any], flags: dict[str, Any], blobs: object
    ) -> "NetState":
        """`blobs` is the net's dictionary of them."""
        positions = {id(part): _Part(position) for position, part in enumerate(_parts(wiring, blobs))}
        layers = [
            _LayerState(
                [array.copy() for array in arrays],
                layer in wiring.loaded,
                bool(layer.force_bypass_acl_path),
                layer.precision,
            )
            for layer, arrays in zip(wiring.layers, wiring.weights())
        ]
        inputs = {number: wiring.blobs[number].read().copy() for number in wiring.inputs if wiring.blobs[number].count}
        attributes = {name: positions.get(id(value), value) for name, value in added.items()}
        seeds = tuple(
            (position, index, blob.storage.filler.seed)
            for position, layer in enumerate(wiring.layers)
            for index, blob in enumerate(layer.blobs)
            if blob.storage.filler is not None
        )
        origin, sources = wiring.training_inputs
        training_inputs = origin, tuple(source.SerializeToString() for source in sources)
        definition = wiring.definition.SerializeToString()
        card = wiring.card_file and (wiring.card_file.path, wiring.card_file.read())
        return cls(definition, allow_python_layers, layers, inputs, attributes, flags, seeds, training_inputs, card)

    def restore(self, wiring: Wiring, blobs: object) -> dict[str, Any]:
        """Fill a net that was just built from the definition. Return the attributes to add to it."""
        for layer, state in zip(wiring.layers, self.layers):
            if [blob.count for blob in layer.blobs] == [array.size for array in state.weights]:
                for blob, array in zip(layer.blobs, state.weights):  # the user may have reshaped them
                    blob.reshape(array.shape)
            layer.force_bypass_acl_path = state.force_bypass_acl_path
            if state.precision is not None:
                layer.precision = state.precision
        unloaded = {wiring.layers[position].blobs[index].storage: seed for position, index, seed in self.filler_seeds}
        fillers = {storage: storage.filler._replace(seed=seed) for storage, seed in unloaded.items() if storage.filler}
        wiring.set_weights({layer: state.weights for layer, state in zip(wiring.layers, self.layers)})
        for storage, filling in fillers.items():
            storage.filler = filling
        origin, sources = self.training_inputs
        wiring.training_inputs = TrainingInputs(origin, tuple(map(LayerParameter.FromString, sources)))
        wiring.card_file = self.card and CardFile(*self.card)
        wiring.loaded = {layer: True for layer, state in zip(wiring.layers, self.layers) if state.loaded}
        for number, values in self.inputs.items():
            wiring.blobs[number].reshape(values.shape)
            wiring.blobs[number].data[...] = values
        parts = _parts(wiring, blobs)
        return {
            name: parts[value.position] if isinstance(value, _Part) else value
            for name, value in self.attributes.items()
        }


def _parts(wiring: Wiring, blobs: object) -> list[object]:
    """The net's blobs and layers, in an order that a rebuilt net shares."""
    layers = [layer.exposed() for layer in wiring.layers]
    weights = [layer.blobs for layer in wiring.layers]
    return [blobs, wiring.params, *wiring.blobs, *layers, *weights, *(blob for own in weights for blob in own)]
