"""Converters for whole layers: host layers, those for which ONNX has the very operator, and some for a free size."""

from caffe_lite.tools.export.whole_layers import detectors, free_sizes, losses, operators, recurrent  # noqa: F401
from caffe_lite.tools.export.whole_layers.base import LayerSite, obstacle, whole_layer

__all__ = ["LayerSite", "obstacle", "whole_layer"]
