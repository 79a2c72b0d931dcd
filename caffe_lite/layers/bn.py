"""The two forks' layers that are both called BN."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core import fillers
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.layers.batch_norm import standardise
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.proto.caffe_pb2 import TEST

_SEGNET_EPS = 1e-9
_PSPNET_FIELDS = "slope_filler", "bias_filler", "frozen", "momentum", "eps"


@register_layer("BN")
class BNLayer(EpilogueLayer):
    """Standardises, then scales and shifts each channel. The number of blobs tells the forks apart.

    SegNet has a scale and a shift, and standardises by the batch unless `bn_mode` is INFERENCE, even in TEST.
    PSPNet also has a mean and a variance, which it uses in TEST or if `frozen`.
    """

    origin = "SegNet, PSPNet"
    parameters = ("bn_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.bn_param
        self.require_axes(bottom[0], 2, MANY)
        self.channels = bottom[0].shape[1]
        chosen = [param.scale_filler, param.shift_filler]
        if any(map(param.HasField, _PSPNET_FIELDS)):
            chosen = [param.slope_filler, param.bias_filler, fillers.constant(0), fillers.constant(float(param.frozen))]
        self.declare_parameters(*(((1, self.channels, 1, 1), filler) for filler in chosen))

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        if len(stored) in (2, 4) and all(math.prod(shape) == self.channels for shape in stored):
            return list(stored)
        return [(1, self.channels, 1, 1)] * (len(stored) if len(stored) in (2, 4) else len(self.blobs))

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_channels(bottom[0], self.channels)
        super().Reshape(bottom, top)

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        scale, shift, *statistics = (blob.array.reshape(-1) for blob in weights)
        if not statistics:
            return epilogue.then_affine(scale, shift) if self.param.bn_mode == self.param.INFERENCE else None
        if self.phase != TEST and not self.param.frozen:
            return None
        mean, variance = statistics
        with np.errstate(all="ignore"):
            scale = scale / np.sqrt(variance + self.param.eps)
            return epilogue.then_affine(scale, shift - mean * scale)

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        standard = standardise(ops, bottom[0], _SEGNET_EPS if len(weights) == 2 else self.param.eps)
        return ops.apply(standard, Epilogue(weights[0].array.reshape(-1), weights[1].array.reshape(-1)))
