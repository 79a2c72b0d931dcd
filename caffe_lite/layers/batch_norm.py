"""BatchNorm, with the extra blobs of NVIDIA's and Intel's forks."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.proto.caffe_pb2 import TEST
from caffe_lite.support.shapes import Shape


def batch_statistics(x: Value) -> tuple[Value, Value]:
    """Each channel's mean and biased variance."""
    axes = [axis for axis in range(len(x.shape)) if axis != 1]
    mean = ops.mean(x, axes)
    return mean, ops.mean(ops.power(x - mean, 2), axes)


@register_layer("BatchNorm")
class BatchNormLayer(OpsLayer):
    """y = (x - mean) / sqrt(variance + eps). The blobs are mean, variance, a factor that divides both, and in some
    forks a scale and a bias; old NVCaffe put those two first."""

    parameters = ("batch_norm_param",)
    reads_param_once = True
    _chosen_statistics: bool | None = None

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.batch_norm_param
        self.require_axes(bottom[0], 1, MANY)
        self.channels = (*bottom[0].shape, 1)[1]
        self.declares_affine = param.scale_bias or any(map(param.HasField, ("scale_filler", "bias_filler")))
        self.nvidia = param.scale_bias or param.HasField("scale_filler")  # Intel's has a bias_filler too
        self.asks_global_stats = param.use_global_stats if param.HasField("use_global_stats") else self.phase == TEST
        self.stats_batch_size = param.stats_batch_size
        self.eps = max(param.eps, 1e-5) if self.nvidia else param.eps
        vector = (self.channels,)
        scale_filler = next((getattr(param, name) for name in ("scale_filler", "filler") if param.HasField(name)), None)
        affine = [(vector, scale_filler or fillers.constant(1)), (vector, param.bias_filler)]
        self.declare_parameters((vector, None), (vector, None), ((1,), None), *(affine if self.declares_affine else []))

    @property
    def has_scale_first(self) -> bool:
        """NVCaffe 0.15's order. With one channel, only the factor's shape can tell where it is."""
        shapes = [blob.shape for blob in self.blobs]
        return len(shapes) == 5 and (math.prod(shapes[2]) != 1 or shapes[0] == shapes[2] != shapes[4])

    @property
    def use_global_stats(self) -> bool:
        """After 0.15, NVCaffe takes the stored statistics in TEST whatever it is asked."""
        if self._chosen_statistics is not None:
            return self._chosen_statistics
        return self.asks_global_stats or (self.nvidia and self.phase == TEST and not self.has_scale_first)

    @use_global_stats.setter
    def use_global_stats(self, value: bool) -> None:
        self._chosen_statistics = value

    def needs_stored_weights(self) -> bool:
        return self.use_global_stats or len(self.blobs) > 3

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        counts = [math.prod(shape) for shape in stored]
        vectors = [self.channels] * (len(stored) - 1)
        if len(stored) in (4, 5) and counts in ([*vectors[:2], 1, *vectors[2:]], [self.channels] * 4 + [1]):
            return list(stored)
        return super().shapes_to_load(stored) if self.declares_affine else [(self.channels,), (self.channels,), (1,)]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if (*bottom[0].shape, 1, 1)[1] != self.channels:
            raise self.error(
                f"expected {self.channels} channels, as the weights have; found the shape {bottom[0].shape}"
            )
        if 0 < self.stats_batch_size < math.prod(bottom[0].shape[:1]) and not self.use_global_stats:
            raise self.error("stats_batch_size asks for statistics of parts of the batch, which is not implemented")
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        mean, variance, *affine = (ops.per_channel(values, x) for values in self.stored_values())
        if not self.use_global_stats:
            mean, variance = batch_statistics(x)
        y = (x - mean) / ops.sqrt(variance + self.eps)
        if affine:
            y = y * affine[0]
        top[0].value = y + affine[1] if len(affine) > 1 else y

    def stored_values(self) -> list[np.ndarray]:
        """The mean and the variance, and then the scale and the bias if there are any."""
        arrays = [value.array.reshape(-1) for value in self.blob_values()]
        if self.has_scale_first:
            return [*arrays[2:4], *arrays[:2]]
        if self.nvidia or (self.declares_affine and not arrays[2][0]):  # NVCaffe uses no factor
            return [*arrays[:2], *arrays[3:]]
        factor = arrays[2][0] and 1 / arrays[2][0]
        return [arrays[0] * factor, arrays[1] * factor, *arrays[3:]]

    def learns_blobs(self) -> bool:
        return len(self.blobs) > 3
