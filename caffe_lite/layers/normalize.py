"""Scaling to unit length."""

from collections.abc import Sequence

from caffe_lite.blob import Shape
from caffe_lite.core import fillers
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops
from caffe_lite.ops import formula as f


@register_layer("Normalize", "NormalizeBBox")
class NormalizeLayer(KernelLayer):
    """y = x / sqrt(sum of x² + eps) * scale, summed over a whole sample or over the channels of each pixel."""

    origin = "SSD"
    parameters = ("norm_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.norm_param
        self.require_axes(bottom[0], 2, MANY)
        self.scales = () if param.channel_shared else bottom[0].shape[1:2]
        filler = param.scale_filler if param.HasField("scale_filler") else fillers.constant(1)
        self.declare_parameters((self.scales, filler))

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        """The face recognition forks store no scale, and converters store a shared one as a vector."""
        return list(stored) if not stored or (not self.scales and list(stored) == [(1,)]) else [self.scales]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 2, MANY)
        if self.scales:
            self.require_channels(bottom[0], self.scales[0])
        super().Reshape(bottom, top)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), rank = bottom, len(top[0].shape)
        energy = ops.reduce("sum", ops.map(lambda x: x * x, x), range(1, rank if self.param.across_spatial else 2))
        factor = ops.map(lambda total: 1 / f.sqrt(total + self.param.eps), energy)
        scales = [ops.reshape(scale, (scale.count, *(1,) * (rank - 2))) for scale in map(ops.constant, weights)]
        return [ops.map(lambda x, factor, scale=1: x * factor * scale, x, factor, *scales)]
