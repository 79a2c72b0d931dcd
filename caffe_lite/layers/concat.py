"""Joins blobs along an axis."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import AliasLayer


@register_layer("Concat")
class ConcatLayer(AliasLayer):
    """With one bottom it shares that bottom's memory, as in Caffe."""

    bottoms = (1, MANY)
    parameters = ("concat_param",)
    reads_param_once = True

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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.concatenate([blob.value for blob in bottom], self.axis)
