"""A net's shapes and operations for given inputs, counted as OpenCV counts them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.dnn.engine import detection_rows
from caffe_lite.dnn.functions import BY_TYPE
from caffe_lite.dnn.model import Entry
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer
from caffe_lite.layers.detection_output import DetectionOutputLayer
from caffe_lite.layers.inner_product import InnerProductLayer
from caffe_lite.layers.lrn import LRNLayer
from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.net import Net
from caffe_lite.support.shapes import Shape

# Operations for each value of the bottoms.
_PER_VALUE = {
    **dict.fromkeys([*BY_TYPE, "AbsVal", "ChannelsPReLU", "HardSigmoid", "HardSwish", "Log"], 1),
    **dict.fromkeys(["PReLU", "ReLU", "Softplus", "TanH"], 1),
    **dict.fromkeys(["Clip", "ELU", "Not", "ReLU6", "Round", "Scale"], 2),
    **dict.fromkeys(["BatchNorm", "Exp", "Mish", "Sigmoid", "Swish"], 3),
    **dict.fromkeys(["Softmax", "SoftMax"], 4),
    **dict.fromkeys(["Gelu", "GeluApproximation"], 100),
    "BNLL": 5,
}


class Cost(NamedTuple):
    bottom: list[Shape]
    top: list[Shape]
    operations: int
    weight_bytes: int

    @property
    def top_bytes(self) -> int:
        return np.dtype(np.float32).itemsize * sum(map(math.prod, self.top))


def costs_of(entries: Sequence[Entry], net: Net, weights_of: Callable[[Entry], Sequence[np.ndarray]]) -> list[Cost]:
    costs = []
    for entry in entries:
        layer = net.layer_dict[entry.param.name]
        top = [net.blobs[name].shape for name in entry.outputs]
        bottom = top if entry is entries[0] else [net.blobs[name].shape for name in entry.param.bottom]
        if isinstance(layer, DetectionOutputLayer):
            top = [(1, 1, detection_rows(layer, images=bottom[0][0]), 7)]
        weight_bytes = sum(array.nbytes for array in weights_of(entry))
        costs.append(Cost(bottom, top, _operations(layer, bottom, top), weight_bytes))
    return costs


def _operations(layer: Any, bottom: list[Shape], top: list[Shape]) -> int:
    read, written = sum(map(math.prod, bottom)), math.prod(top[0]) if top else 0
    if isinstance(layer, ConvolutionLayer):  # OpenCV leaves the groups out of account
        products = 2 * layer.inputs * math.prod(axis.kernel for axis in layer.spatial)
        return products * read if isinstance(layer, DeconvolutionLayer) else (products + 1) * written
    if isinstance(layer, InnerProductLayer):
        return 3 * layer.inputs * written
    if isinstance(layer, PoolingLayer):
        is_average = layer.param.pool != layer.param.MAX
        return (math.prod(layer.window(*bottom[0][2:]).kernel) + is_average) * written
    if isinstance(layer, LRNLayer):
        return _of_lrn(layer, bottom[0])
    param = layer.layer_param
    if layer.type == "Eltwise":
        return len(bottom) * math.prod(bottom[0])
    if layer.type == "MVN":
        return 6 * read + 3 * math.prod(bottom[0][: 1 + param.mvn_param.normalize_variance])
    if layer.type == "PriorBox":
        cells = [math.prod(shape[2:]) for shape in bottom]
        return sum(cells) * (top[0][2] // max(cells[0], 1))
    if layer.type == "Power":
        return read * (2 if param.power_param.power == 1 else 10)
    return read * _PER_VALUE.get(layer.type, 0)


def _of_lrn(layer: LRNLayer, shape: Shape) -> int:
    (images, channels), pixels, reach = shape[:2], math.prod(shape[2:]), layer.size // 2
    if not layer.across:
        return math.prod(shape) * (2 * layer.size**2 + 2)
    sliding = 2 * channels - layer.size if reach < channels else 0
    return (images * (2 * min(reach, channels) + 4 * channels) + sliding) * pixels
