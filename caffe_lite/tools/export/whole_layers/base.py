"""How a converter for a whole layer is registered, and what it is given."""

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.layer import Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.dummy_data import DummyDataLayer
from caffe_lite.tools.export.graph import Dims, OnnxGraph, Wire
from caffe_lite.tools.nets.blueprint import INPUT_TYPES


class LayerSite(NamedTuple):
    graph: OnnxGraph
    bottom: list[Wire]
    top: list[Dims]
    weights: list[np.ndarray]
    bottom_blobs: list[Blob]  # at the inputs' present shapes

    @property
    def x(self) -> Wire:
        return self.bottom[0]


@singledispatch
def whole_layer(layer: Layer, site: LayerSite) -> Wire | Sequence[Wire] | None:
    """The layer's top, or its tops; None leaves it to its nodes. A subclass inherits its base's converter."""
    return None


def obstacle(layer: Layer) -> str | None:
    """Why ONNX cannot express the layer, or None."""
    if not layer.is_host or layer.type in INPUT_TYPES:
        return None
    if layer.type == "Python" or layer.has_users_forward():
        return "it runs Python code"
    fillers = layer.fillers if isinstance(layer, DummyDataLayer) else []
    if getattr(layer, "is_random", False) or any(filler.type != "constant" for filler in fillers):
        return "it draws random numbers"
    if isinstance(layer, OpsLayer):
        return "part of its work is done on the host"
    if whole_layer.dispatch(type(layer)) is not whole_layer.dispatch(object):
        return None
    return "ONNX has no operator for it" if layer.layer_param.bottom else "it reads data from outside the net"
