"""BatchNorm, with the extra blobs of NVIDIA's and Intel's forks."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core import fillers
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops import formula as f
from caffe_lite.proto.caffe_pb2 import TEST


def standardise(ops: Ops, x: Tensor, eps: float) -> Tensor:
    """By the batch's own mean and biased variance, for each channel."""
    axes = [axis for axis in range(len(x.shape)) if axis != 1]
    centred = ops.map(lambda x, mean: x - mean, x, ops.mean(x, axes))
    variance = ops.mean(ops.map(lambda x: x * x, centred), axes)
    return ops.map(lambda x, factor: x * factor, centred, ops.map(lambda v: 1 / f.sqrt(v + eps), variance))


@register_layer("BatchNorm")
class BatchNormLayer(EpilogueLayer):
    """y = (x - mean) / sqrt(variance + eps). The blobs are mean, variance, a factor that divides both, and in some
    forks a scale and a bias; old NVCaffe put those two first."""

    parameters = ("batch_norm_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.batch_norm_param
        self.require_axes(bottom[0], 1, MANY)
        self.channels = (*bottom[0].shape, 1)[1]
        self.nvidia = param.scale_bias or param.HasField("scale_filler") or param.HasField("bias_filler")
        chosen = param.HasField("use_global_stats") and not (self.nvidia and self.phase == TEST)
        self.use_global_stats = param.use_global_stats if chosen else self.phase == TEST
        self.eps = max(param.eps, 1e-5) if self.nvidia else param.eps
        vector = (self.channels,)
        scale = vector, param.scale_filler if param.HasField("scale_filler") else fillers.constant(1)
        affine = [scale, (vector, param.bias_filler)] if self.nvidia else []
        self.declare_parameters((vector, None), (vector, None), ((1,), None), *affine)

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        counts = [math.prod(shape) for shape in stored]
        vectors = [self.channels] * (len(stored) - 1)
        if len(stored) in (4, 5) and counts in ([*vectors[:2], 1, *vectors[2:]], [self.channels] * 4 + [1]):
            return list(stored)
        return super().shapes_to_load(stored) if self.nvidia else [(self.channels,), (self.channels,), (1,)]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if (*bottom[0].shape, 1, 1)[1] != self.channels:
            raise self.error(
                f"expected {self.channels} channels, as the weights have; found the shape {bottom[0].shape}"
            )
        super().Reshape(bottom, top)

    def _parts(self, weights: Params) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The mean, the variance, and the scale and the bias if there are any."""
        arrays = [blob.array.reshape(-1) for blob in weights]
        # With one channel, only the factor's shape can tell where it is.
        if arrays[2].size != 1 or weights[0].shape == weights[2].shape != weights[-1].shape:
            return arrays[2], arrays[3], arrays[:2]
        factor = 1 if self.nvidia else arrays[2][0] and 1 / arrays[2][0]
        return arrays[0] * factor, arrays[1] * factor, arrays[3:]

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        if not self.use_global_stats:
            return None
        mean, variance, affine = self._parts(weights)
        scale = (affine[0] if affine else 1) / np.sqrt(variance + self.eps)
        return epilogue.then_affine(scale, (affine[1] if len(affine) > 1 else 0) - mean * scale)

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        scale, bias = (*self._parts(weights)[2], None, None)[:2]
        return ops.apply(standardise(ops, bottom[0], self.eps), Epilogue(scale, bias))
