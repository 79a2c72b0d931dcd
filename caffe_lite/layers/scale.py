"""Scale and Bias: an operand, learned or a second bottom, lined up at an axis."""

from typing import Any

from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.shapes import Shape


class _BroadcastLayer(OpsLayer):
    bottoms = (1, 2)
    reads_param_once = True
    param: Any
    axis: int

    def given_shape(self, bottom: Blobs) -> Shape:
        """Of the second bottom, as an operand."""
        return bottom[1].shape

    def operand_shape(self, bottom: Blobs) -> Shape:
        if len(bottom) > 1:
            return self.given_shape(bottom)
        count = self.param.num_axes
        axis = self.axis_of(bottom[0], self.axis) if count else 0
        if count < -1 or axis + count > bottom[0].num_axes:
            raise self.error(f"num_axes {count} from axis {axis} does not fit the shape {bottom[0].shape}")
        return bottom[0].shape[axis:] if count == -1 else bottom[0].shape[axis : axis + count]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for operand in (*(self.given_shape(bottom) for _ in bottom[1:]), *(self._declared or ())):
            axis = self.axis_of(bottom[0], self.axis) if operand else 0
            if bottom[0].shape[axis : axis + len(operand)] != operand:
                raise self.error(f"an operand of shape {operand} does not fit {bottom[0].shape} at axis {axis}")
        super().Reshape(bottom, top)

    def operands(self, bottom: Blobs) -> list[Value]:
        """The second bottom and the weights, shaped to broadcast against the first bottom."""
        rank = bottom[0].num_axes
        return [
            x.reshape((*x.shape, *[1] * (rank - self.axis % rank - len(x.shape)))) if x.shape else x
            for x in (*(blob.value.reshape(self.given_shape(bottom)) for blob in bottom[1:]), *self.blob_values())
        ]


@register_layer("Scale")
class ScaleLayer(_BroadcastLayer):
    """y = x * scale, plus a learned bias if `bias_term`."""

    parameters = ("scale_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.scale_param
        self.axis = param.axis
        shape = self.operand_shape(bottom)
        parameters = []
        if len(bottom) == 1:
            parameters.append((shape, param.filler if param.HasField("filler") else fillers.constant(1)))
        if param.bias_term:
            parameters.append((shape, param.bias_filler))
        self.declare_parameters(*parameters)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        scale, *bias = self.operands(bottom)
        scaled = bottom[0].value * scale
        top[0].value = scaled + bias[0] if bias else scaled


@register_layer("Bias")
class BiasLayer(_BroadcastLayer):
    """y = x + bias"""

    parameters = ("bias_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.bias_param
        self.axis = self.param.axis
        if len(bottom) == 1:
            self.declare_parameters((self.operand_shape(bottom), self.param.filler))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value + self.operands(bottom)[0]
