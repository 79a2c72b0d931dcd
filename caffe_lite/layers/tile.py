"""Repeats a blob along an axis."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops


@register_layer("Tile")
class TileLayer(KernelLayer):
    """The bottom `tiles` times over, end to end along `axis`."""

    parameters = ("tile_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, shape = self.layer_param.tile_param, bottom[0].shape
        self.require_positive(tiles=param.tiles)
        axis = self.axis_of(bottom[0], param.axis)
        top[0].reshape(*shape[:axis], shape[axis] * param.tiles, *shape[axis + 1 :])

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), param = bottom, self.layer_param.tile_param
        axis, out = param.axis % len(x.shape), top[0].place or ops.empty(top[0].shape, x.order)
        ops.copy(x.unsqueeze(axis), ops.reshape(out, (*x.shape[:axis], param.tiles, *x.shape[axis:])))
        return [out]
