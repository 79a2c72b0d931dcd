"""A model as a list that can be edited: each layer's settings, with its weights."""

import copy
from typing import NamedTuple

import numpy as np

from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter


class Part(NamedTuple):
    param: LayerParameter
    weights: list[np.ndarray]  # they may be the net's own arrays: do not write
    built: Layer | None  # in the net that it came from, where it knows what its weights mean. None for a Split


def parts_of(definition: NetParameter, net: Net) -> list[Part]:
    """`net` was built from the definition, and so has the same layers but for Splits."""
    wiring = net.internals.wiring
    built = (pair for pair in zip(wiring.weights(), wiring.layers) if pair[1].type != "Split")
    return [
        Part(param, [], None) if param.type == "Split" else Part(_without_weights(param), *next(built))
        for param in definition.layer
    ]


def _without_weights(param: LayerParameter) -> LayerParameter:
    """Nor the fillers of the usual layers, which stored weights replace. Those of others may tell a fork."""
    bare = copy.deepcopy(param)
    bare.ClearField("blobs")
    for settings in bare.convolution_param, bare.inner_product_param:
        for filler in filter(settings.HasField, ("weight_filler", "bias_filler")):
            settings.ClearField(filler)
    return bare
