"""The small formulas of FlowNet and LiteFlowNet."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.activation import log_of_base
from caffe_lite.layers.base import OpsLayer


@register_layer("ChannelNorm")
class ChannelNormLayer(OpsLayer):
    """The length of each pixel's vector of channels."""

    origin = "FlowNet"

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        top[0].reshape(bottom[0].num, 1, bottom[0].height, bottom[0].width)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        top[0].value = ops.sqrt(ops.total(x * x, [1]))


@register_layer("NegSquare")
class NegSquareLayer(OpsLayer):
    """y = -x²"""

    origin = "LiteFlowNet"

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        top[0].value = -(x * x)


@register_layer("ExpMax")
class ExpMaxLayer(OpsLayer):
    """y = base ** (shift + scale * (x - the largest channel of x))"""

    origin = "LiteFlowNet"
    parameters = ("expmax_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 2, MANY)
        self.log_base = log_of_base(self.layer_param.expmax_param.base)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.layer_param.expmax_param
        top[0].value = ops.exp(self.log_base * param.scale * (x - ops.maximum(x, [1])) + self.log_base * param.shift)
