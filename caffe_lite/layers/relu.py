"""The rectifiers."""

import math
from collections.abc import Sequence

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.proto.caffe_pb2 import ReLUParameter
from caffe_lite.support.shapes import Shape


@register_layer("ReLU")
class ReLULayer(OpsLayer):
    """y = x above 0, and negative_slope * x below. Synopsys's fork can also bound the result."""

    parameters = ("relu_param",)

    def settings(self) -> ReLUParameter:
        return self.layer_param.relu_param

    def bounds(self) -> tuple[float, float]:
        param = self.settings()
        high = min(6 if param.relu6 else math.inf, param.maximum if param.maximum > 0 else math.inf)
        return param.minimum or -math.inf, high

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, slope = bottom[0].value, self.settings().negative_slope
        y = ops.leaky(x, slope) if slope else ops.at_least(x, 0)
        low, high = self.bounds()
        y = y if high == math.inf else ops.at_most(y, high)
        top[0].value = y if low == -math.inf else ops.at_least(y, low)


@register_layer("ReLU6")
class ReLU6Layer(ReLULayer):
    """y = min(ReLU(x), 6)"""

    origin = "MobileNet ports"
    parameters = ("relu6_param",)

    def settings(self) -> ReLUParameter:
        return self.layer_param.relu6_param

    def bounds(self) -> tuple[float, float]:
        low, high = super().bounds()
        return low, min(high, 6)


@register_layer("PReLU", "ChannelsPReLU")
class PReLULayer(OpsLayer):
    """A ReLU with a learned slope for each channel, or one for all."""

    other_origins = {"ChannelsPReLU": "OpenCV"}
    parameters = ("prelu_param",)
    reads_param_once = True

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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        top[0].value = ops.leaky(x, ops.per_channel(self.blob_values()[0], x))
