"""What a pickled or copied Net consists of. Recordings, device buffers and other blobs' values are made anew."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caffe_lite.proto.caffe_pb2 import NetParameter

if TYPE_CHECKING:
    from caffe_lite.net import Net


class _Part(NamedTuple):
    """Stands for an attribute that is one of the net's own blobs or layers, which must stay so in the copy."""

    position: int


class _LayerState(NamedTuple):
    weights: list[np.ndarray]
    loaded: bool
    force_bypass_acl_path: bool


@dataclass
class NetState:
    definition: bytes
    allow_python_layers: bool
    layers: list[_LayerState]
    inputs: dict[int, np.ndarray]  # by blob number
    attributes: dict[str, Any]  # those that a subclass or the user added
    flags: dict[str, Any]  # those set through net.acl

    @classmethod
    def of(cls, net: "Net") -> "NetState":
        positions = {id(part): _Part(position) for position, part in enumerate(_parts(net))}
        added = {name: value for name, value in vars(net).items() if name not in net._built_attributes}
        with net._executor.lock:
            return cls(
                net._definition.SerializeToString(),
                net._assembly.allow_python_layers,
                [
                    _LayerState([a.copy() for a in arrays], layer in net._assembly.loaded, layer.force_bypass_acl_path)
                    for layer, arrays in zip(net._layers, net._parameter_values())
                ],
                {number: net._blobs[number].data.copy() for number in net._inputs if net._blobs[number].count},
                {name: positions.get(id(value), value) for name, value in added.items()},
                net.acl.own(),
            )

    def restore(self, net: "Net") -> None:
        net._build(NetParameter.FromString(self.definition), self.allow_python_layers)
        for layer, state in zip(net._layers, self.layers):
            if [blob.count for blob in layer.blobs] != [array.size for array in state.weights]:
                layer.take_shapes([array.shape for array in state.weights])
            for blob, array in zip(layer.blobs, state.weights):
                blob.reshape(array.shape)
                blob._storage.assign(array)
            if state.loaded:
                net._assembly.loaded.add(layer)
            layer.force_bypass_acl_path = state.force_bypass_acl_path
        net._list_params()
        net.acl.adopt(self.flags)
        for number, values in self.inputs.items():
            net._blobs[number].reshape(values.shape)
            net._blobs[number].data[...] = values
        parts = _parts(net)
        for name, value in self.attributes.items():
            vars(net)[name] = parts[value.position] if isinstance(value, _Part) else value


def _parts(net: "Net") -> list[object]:
    """Its blobs and layers, in an order that a rebuilt net shares."""
    weights = [layer.blobs for layer in net._layers]
    return [net.blobs, net.params, *net._blobs, *net.layers, *weights, *(blob for blobs in weights for blob in blobs)]
