"""How converters are registered and what they are given."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.layer import Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.tools.export.graph import Dims, Graph, Value
from caffe_lite.tools.nets.blueprint import INPUT_TYPES


class Site(NamedTuple):
    """A layer's place in the graph."""

    graph: Graph
    bottom: list[Value]
    top: list[Dims]
    weights: list[np.ndarray]
    bottom_blobs: list[Blob]  # at one of the batch sizes

    @property
    def x(self) -> Value:
        return self.bottom[0]


Converter = Callable[[Any, Site], Value | Sequence[Value]]


@singledispatch
def converter(layer: Layer, site: Site) -> Value | Sequence[Value]:
    """The layer's top, or its tops. `@converter.register` adds a class, named by the first argument's annotation."""
    raise NotImplementedError


@singledispatch
def obstacle(layer: Layer) -> str | None:
    """Why ONNX cannot express the layer, or None."""
    if isinstance(layer, OpsLayer) and layer.is_host:
        return "it draws random numbers" if getattr(layer, "is_random", False) else "it runs Python code"
    if any(
        "Forward_cpu" in vars(base) and not base.__module__.startswith("caffe_lite.") for base in type(layer).__mro__
    ):
        return "it runs Python code"
    if layer.type in INPUT_TYPES or layer.aliases_bottom:
        return None
    if converter.dispatch(type(layer)) is not converter.dispatch(object):
        return None
    if layer.type == "Python":
        return "it runs Python code"
    return "ONNX has no operator for it" if layer.layer_param.bottom else "it reads data from outside the net"
