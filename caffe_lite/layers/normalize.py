"""Scaling to unit length."""

from collections.abc import Sequence

from caffe_lite import ops
from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.support.shapes import Shape


@register_layer("Normalize", "NormalizeBBox")
class NormalizeLayer(OpsLayer):
    """y = x / sqrt(sum of x² + eps) * scale, summed over a whole sample or over the channels of each pixel."""

    origin = "SSD"
    other_origins = {"NormalizeBBox": "OpenCV"}
    parameters = ("norm_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.norm_param
        self.require_axes(bottom[0], 2, MANY)
        self.scales = () if param.channel_shared else bottom[0].shape[1:2]
        filler = param.scale_filler if param.HasField("scale_filler") else fillers.constant(1)
        self.declare_parameters((self.scales, filler))

    def needs_stored_weights(self) -> bool:
        """The face recognition forks' has no settings, and no scale."""
        return self.layer_param.HasField("norm_param") and super().needs_stored_weights()

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        """The face recognition forks store no scale, and converters store a shared one as a vector."""
        return list(stored) if not stored or (not self.scales and list(stored) == [(1,)]) else [self.scales]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 2, MANY)
        if self.scales:
            self.require_channels(bottom[0], self.scales[0])
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        energy = ops.total(x * x, range(1, len(x.shape) if self.param.across_spatial else 2))
        y = x * (1 / ops.sqrt(energy + self.param.eps))
        top[0].value = y * ops.per_channel(self.blob_values()[0], x) if self.blobs else y
