"""Softmax."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Softmax", "SoftMax")
class SoftmaxLayer(OpsLayer):
    """y = exp(x) / the sum of exp(x) along an axis."""

    other_origins = {"SoftMax": "OpenCV"}
    parameters = ("softmax_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis_of(bottom[0], self.layer_param.softmax_param.axis)
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.softmax(bottom[0].value, self.layer_param.softmax_param.axis)
