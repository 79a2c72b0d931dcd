"""The forks' layers that are all called BN."""

import math
from collections.abc import Sequence

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.batch_norm import batch_statistics
from caffe_lite.proto.caffe_pb2 import TEST
from caffe_lite.support.shapes import Shape

_SEGNET_EPS = 1e-9
_PSPNET_FIELDS = "slope_filler", "bias_filler", "frozen", "momentum", "eps"
_CTPN_FIELDS = "var_eps", "moving_average", "decay", "axis"


@register_layer("BN")
class BNLayer(OpsLayer):
    """Standardises, then scales and shifts each channel. The number of blobs tells the forks apart.

    SegNet has a scale and a shift, and standardises by the batch unless `bn_mode` is INFERENCE, even in TEST.
    PSPNet also has a mean and a variance, which it uses in TEST or if `frozen`.
    CTPN has the same four, known by its own fields, and uses the last two only in TEST with `moving_average`.
    A second and a third top are the batch's mean and variance, from which SegNet's tools make an inference net.
    """

    tops = (1, 3)
    origin = "SegNet, PSPNet, CTPN"
    parameters = ("bn_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.bn_param
        self.require_axes(bottom[0], 2, MANY)
        self.channels = bottom[0].shape[1]
        chosen = [param.scale_filler, param.shift_filler]
        if any(map(param.HasField, _PSPNET_FIELDS)):
            chosen = [param.slope_filler, param.bias_filler, fillers.constant(0), fillers.constant(float(param.frozen))]
        self.is_ctpn = any(map(param.HasField, _CTPN_FIELDS))
        if self.is_ctpn:
            chosen += [fillers.constant(0)] * (4 - len(chosen))
        self.declare_parameters(*(((1, self.channels, 1, 1), filler) for filler in chosen))

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        if len(stored) in (2, 4) and all(math.prod(shape) == self.channels for shape in stored):
            return list(stored)
        return [(1, self.channels, 1, 1)] * (len(stored) if len(stored) in (2, 4) else len(self.blobs))

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_channels(bottom[0], self.channels)
        super().Reshape(bottom, top)
        for blob in top[1:]:
            blob.reshape(1, self.channels, 1, 1)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        scale, shift, *stored = (ops.per_channel(values, x) for values in self.blob_values())
        of_the_batch = [*batch_statistics(x)] if self.uses_the_batch or len(top) > 1 else []
        for blob, values in zip(top[1:], of_the_batch):
            blob.value = values.reshape(blob.shape)
        if stored or self.uses_the_batch:
            mean, variance = of_the_batch if self.uses_the_batch else stored
            x = (x - mean) / ops.sqrt(variance + self.eps)
        top[0].value = x * scale + shift

    @property
    def uses_the_batch(self) -> bool:
        if len(self.blobs) == 2:
            return self.param.bn_mode != self.param.INFERENCE
        if self.is_ctpn:
            return self.phase != TEST or not self.param.moving_average
        return self.phase != TEST and not self.param.frozen

    @property
    def eps(self) -> float:
        if self.is_ctpn:
            return self.param.var_eps
        return _SEGNET_EPS if len(self.blobs) == 2 else self.param.eps
