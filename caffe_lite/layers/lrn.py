"""Local response normalisation."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Window


@register_layer("LRN")
class LRNLayer(OpsLayer):
    """y = x / (k + alpha * mean of x² over a window) ** beta, across channels or within one."""

    parameters = ("lrn_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.lrn_param
        if param.local_size % 2 == 0:
            raise self.error(f"local_size must be odd, found {param.local_size}")
        self.across = param.norm_region == param.ACROSS_CHANNELS
        self.size, self.alpha, self.beta = param.local_size, param.alpha, param.beta
        self.k = param.k if self.across else 1.0  # Caffe ignores k within a channel

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, half = bottom[0].value, self.size // 2
        if self.across:
            top[0].value = ops.normalise_across_channels(x, half, self.k, self.alpha / self.size, self.beta)
        else:
            window = Window((self.size, self.size), pad=(half, half))
            mean = ops.pool("average", x * x, window, x.shape[2:], [(-half, size + half) for size in x.shape[2:]])
            top[0].value = x * ops.power(1 + self.alpha * mean, -self.beta)
