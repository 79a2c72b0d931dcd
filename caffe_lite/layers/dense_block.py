"""A whole block of a DenseNet as one layer."""

import numpy as np

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value, Window
from caffe_lite.proto.caffe_pb2 import TEST

_EPS = 1e-5
_BOTTLENECK = 4  # times growthRate
_MOST_TRANSITIONS = 1000
_KINDS = 5  # of blob: filter, scale, bias, mean and variance


@register_layer("DenseBlock")
class DenseBlockLayer(OpsLayer):
    """Each transition adds `growthRate` channels: BatchNorm, ReLU and a 3 x 3 convolution of all that came before.

    With `use_BC`, a 1 x 1 convolution, BatchNorm and ReLU come before the 3 x 3. The blobs are every transition's
    filter, then their scales, biases, means and variances; the same again for the bottlenecks; and a factor.
    """

    origin = "caffe_ocr"
    parameters = ("denseblock_param",)
    reads_param_once = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.denseblock_param
        if self.phase != TEST:
            raise self.error("it runs only in the TEST phase")
        self.require_axes(bottom[0], 4)
        self.inputs = bottom[0].channels
        self.growth = param.growthRate
        self.transitions = param.numTransition
        self.require_positive(channels=self.inputs, growthRate=self.growth, numTransition=self.transitions)
        if self.transitions > _MOST_TRANSITIONS:
            raise self.error(f"expected {_MOST_TRANSITIONS:,} transitions at most, found {self.transitions:,}")
        widths = [self.inputs + index * self.growth for index in range(self.transitions)]
        narrow = [_BOTTLENECK * self.growth] * self.transitions
        statistics = param.BN_Scaler_Filler, param.BN_Bias_Filler, None, fillers.constant(1)
        declared = [((self.growth, width, 3, 3), param.Filter_Filler) for width in (narrow if param.use_BC else widths)]
        declared += [((1, width, 1, 1), filler) for filler in statistics for width in widths]  # type: ignore[misc]
        if param.use_BC:
            declared += [((narrow[0], width, 1, 1), param.Filter_Filler) for width in widths]
            declared += [((1, width, 1, 1), filler) for filler in statistics for width in narrow]  # type: ignore[misc]
        self.declare_parameters(*declared, ((1,), None))

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        self.require_channels(bottom[0], self.inputs)
        n, _, height, width = bottom[0].shape
        top[0].reshape(n, self.inputs + self.transitions * self.growth, height, width)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        *weights, stored_factor = self.blob_values()
        factor = stored_factor.array.item() or 1  # training on a GPU leaves it 0, and stores plain statistics
        x = bottom[0].value
        for index in range(self.transitions):
            own = weights[index :: self.transitions]
            y = _activated(x, *own[1:_KINDS], factor=factor)
            if bottleneck := own[_KINDS:]:
                y = ops.convolve(y, bottleneck[0], Window((1, 1)), y.shape[2:])
                y = _activated(y, *bottleneck[1:], factor=factor)
            # The fork convolves in the strict sense, with its filters turned round.
            y = ops.convolve(y, own[0].rearranged(np.flip, (2, 3)), Window((3, 3), pad=(1, 1)), y.shape[2:])
            x = ops.concatenate([x, y], 1)
        top[0].value = x


def _activated(x: Value, *stored: Value, factor: float) -> Value:
    scale, bias, mean, variance = stored
    return ops.at_least((x - mean / factor) / ops.sqrt(variance / factor + _EPS) * scale + bias, 0)
