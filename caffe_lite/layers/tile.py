"""Repeats a blob along an axis."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Tile")
class TileLayer(OpsLayer):
    """The bottom `tiles` times over, end to end along `axis`."""

    parameters = ("tile_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, shape = self.layer_param.tile_param, bottom[0].shape
        self.require_positive(tiles=param.tiles)
        axis = self.axis_of(bottom[0], param.axis)
        top[0].reshape(*shape[:axis], shape[axis] * param.tiles, *shape[axis + 1 :])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.layer_param.tile_param
        top[0].value = ops.copy(x.repeated(x.axis(param.axis), param.tiles), top[0].shape)
