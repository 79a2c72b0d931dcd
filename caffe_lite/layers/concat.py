"""Joins blobs along an axis."""

from caffe_lite.blob import Shape
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import AliasLayer
from caffe_lite.ops import Ops


@register_layer("Concat")
class ConcatLayer(AliasLayer):
    """With one bottom it shares that bottom's memory, as in Caffe."""

    bottoms = (1, MANY)
    parameters = ("concat_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.concat_param
        if param.HasField("axis") and param.HasField("concat_dim"):
            raise self.error("give either axis or concat_dim, not both")
        self.axis = param.concat_dim if param.HasField("concat_dim") else param.axis
        self.aliases_bottom = len(bottom) == 1
        super().LayerSetUp(bottom, top)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        axis, shape = self.axis_of(bottom[0], self.axis), bottom[0].shape
        for other in (blob.shape for blob in bottom):
            if len(other) != len(shape) or (other[:axis], other[axis + 1 :]) != (shape[:axis], shape[axis + 1 :]):
                raise self.error(f"the bottoms may differ only along axis {axis}, found {shape} and {other}")
        top[0].reshape(*shape[:axis], sum(blob.shape[axis] for blob in bottom), *shape[axis + 1 :])

    def joins_channels(self, shape: Shape) -> bool:
        return len(shape) == 4 and self.axis % 4 == 1

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        shape, start = top[0].shape, 0
        out, axis = (
            top[0].place or ops.empty(shape, bottom[0].order if len(shape) == 4 else None),
            self.axis % len(shape),
        )
        for x in bottom:
            ops.copy(x, out.narrow(axis, start, x.shape[axis]))
            start += x.shape[axis]
        return [out]
