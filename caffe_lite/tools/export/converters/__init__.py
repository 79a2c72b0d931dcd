"""A function for each class of layer, which writes the layer as ONNX nodes. A subclass inherits its base's."""

from caffe_lite.tools.export.converters import (  # noqa: F401  (importing them registers their converters)
    constants,
    elementwise,
    forks,
    geometry,
    linear,
    losses,
    pooling,
    recurrent,
    regions,
    statistics,
)
from caffe_lite.tools.export.converters.base import Site, converter, obstacle

__all__ = ["Site", "converter", "obstacle"]
