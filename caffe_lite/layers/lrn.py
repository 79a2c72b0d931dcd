"""Local response normalisation."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops, Window
from caffe_lite.ops import formula as f
from caffe_lite.ops.base import CHANNELS_LAST


@register_layer("LRN")
class LRNLayer(KernelLayer):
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

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), half = bottom, self.size // 2
        if self.across:
            return [
                ops.normalise_across_channels(x, min(half, x.shape[1] - 1), self.k, self.alpha / self.size, self.beta)
            ]
        window, energy = Window((self.size, self.size), pad=(half, half)), ops.empty(x.shape, CHANNELS_LAST)
        ops.pool("average", ops.map(lambda x: x * x, x), window, [(-half, s + half) for s in x.shape[2:]], energy)
        return [ops.map(lambda x, mean: x * f.power(1 + self.alpha * mean, -self.beta), x, energy, out=top[0].place)]
