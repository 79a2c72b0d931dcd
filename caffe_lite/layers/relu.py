"""The rectifiers."""

from collections.abc import Sequence

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.shapes import Shape


def _rectified(x: Value, slope: float) -> Value:
    return ops.leaky(x, slope) if slope else ops.at_least(x, 0)


@register_layer("ReLU")
class ReLULayer(OpsLayer):
    """y = x above 0, and negative_slope * x below."""

    parameters = ("relu_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = _rectified(bottom[0].value, self.layer_param.relu_param.negative_slope)


@register_layer("ReLU6")
class ReLU6Layer(OpsLayer):
    """y = min(ReLU(x), 6)"""

    origin = "MobileNet ports"
    parameters = ("relu6_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.at_most(_rectified(bottom[0].value, self.layer_param.relu6_param.negative_slope), 6)


@register_layer("PReLU")
class PReLULayer(OpsLayer):
    """A ReLU with a learned slope for each channel, or one for all."""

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
