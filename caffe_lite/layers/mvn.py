"""Mean and variance normalisation."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("MVN")
class MVNLayer(OpsLayer):
    """y = (x - mean) / (sqrt(variance) + eps), over each channel of each sample, or over each whole sample."""

    parameters = ("mvn_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.least_axes = 0 if top[0] is bottom[0] else 4  # Caffe pads the top's shape with ones

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape, *[1] * (self.least_axes - bottom[0].num_axes))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value.reshape(top[0].shape), self.layer_param.mvn_param
        axes = range(1 if param.across_channels else 2, len(x.shape))
        y = x - ops.mean(x, axes)
        top[0].value = y / (ops.sqrt(ops.mean(y * y, axes)) + param.eps) if param.normalize_variance else y
