"""Softmax."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops


@register_layer("Softmax")
class SoftmaxLayer(KernelLayer):
    """y = exp(x) / the sum of exp(x) along an axis."""

    parameters = ("softmax_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis_of(bottom[0], self.layer_param.softmax_param.axis)
        super().Reshape(bottom, top)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return [ops.softmax(bottom[0], self.layer_param.softmax_param.axis % len(top[0].shape))]
