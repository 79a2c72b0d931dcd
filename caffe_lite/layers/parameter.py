"""A learned blob as a top."""

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Parameter")
class ParameterLayer(OpsLayer):
    """Its top has the values of its only weight blob."""

    bottoms = 0
    parameters = ("parameter_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.declare_parameters((self.layer_param.parameter_param.shape.dim, None))

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*self.layer_param.parameter_param.shape.dim)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = self.blob_values()[0]
