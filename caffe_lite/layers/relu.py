"""The rectifiers, which fuse into the kernel before them."""

import math
from collections.abc import Sequence

from caffe_lite.blob import Shape
from caffe_lite.core import fillers
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.ops import Epilogue


def _rectify(epilogue: Epilogue, slope: float, high: float = math.inf) -> Epilogue | None:
    return epilogue.then_activate(slope, high=high) if slope else epilogue.then_activate(low=0.0, high=high)


@register_layer("ReLU")
class ReLULayer(EpilogueLayer):
    """y = x above 0, and negative_slope * x below."""

    parameters = ("relu_param",)

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        return _rectify(epilogue, self.layer_param.relu_param.negative_slope)


@register_layer("ReLU6")
class ReLU6Layer(EpilogueLayer):
    """y = min(ReLU(x), 6)"""

    origin = "MobileNet ports"
    parameters = ("relu6_param",)

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        return _rectify(epilogue, self.layer_param.relu6_param.negative_slope, 6.0)


@register_layer("PReLU")
class PReLULayer(EpilogueLayer):
    """A ReLU with a learned slope for each channel, or one for all."""

    parameters = ("prelu_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.prelu_param
        self.require_axes(bottom[0], 2, MANY)
        self.slopes = () if param.channel_shared else bottom[0].shape[1:2]
        self.declare_parameters((self.slopes, param.filler if param.HasField("filler") else fillers.constant(0.25)))

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        return [(1,)] if not self.slopes and list(stored) == [(1,)] else [self.slopes]  # as converters write it

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if self.slopes:
            self.require_channels(bottom[0], self.slopes[0])
        super().Reshape(bottom, top)

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        return epilogue.then_activate(weights[0].array if self.slopes else weights[0].array.item())
