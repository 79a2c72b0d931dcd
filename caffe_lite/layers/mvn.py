"""Mean and variance normalisation."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops
from caffe_lite.ops import formula as f


@register_layer("MVN")
class MVNLayer(KernelLayer):
    """y = (x - mean) / (sqrt(variance) + eps), over each channel of each sample, or over each whole sample."""

    parameters = ("mvn_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.least_axes = 0 if top[0] is bottom[0] else 4  # Caffe pads the top's shape with ones

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape, *[1] * (self.least_axes - bottom[0].num_axes))

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        x, param = ops.reshape(bottom[0], top[0].shape), self.layer_param.mvn_param
        axes = range(1 if param.across_channels else 2, len(x.shape))
        centred = ops.map(lambda x, mean: x - mean, x, ops.mean(x, axes))
        if not param.normalize_variance:
            return [centred]
        variance = ops.mean(ops.map(lambda x: x * x, centred), axes)
        return [ops.map(lambda x, variance: x / (f.sqrt(variance) + param.eps), centred, variance)]
