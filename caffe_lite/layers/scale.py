"""Scale and Bias: an operand, learned or a second bottom, lined up at an axis."""

from typing import Any

from caffe_lite.blob import Shape
from caffe_lite.core import fillers
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops.epilogue import PerChannel


class _BroadcastLayer(EpilogueLayer):
    bottoms = (1, 2)
    param: Any

    def operand_shape(self, bottom: Blobs) -> Shape:
        if len(bottom) > 1:
            return bottom[1].shape
        count = self.param.num_axes
        axis = self.axis_of(bottom[0], self.param.axis) if count else 0
        if count < -1 or axis + count > bottom[0].num_axes:
            raise self.error(f"num_axes {count} from axis {axis} does not fit the shape {bottom[0].shape}")
        return bottom[0].shape[axis:] if count == -1 else bottom[0].shape[axis : axis + count]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for operand in (*(blob.shape for blob in bottom[1:]), *self._declared):
            axis = self.axis_of(bottom[0], self.param.axis) if operand else 0
            if bottom[0].shape[axis : axis + len(operand)] != operand:
                raise self.error(f"an operand of shape {operand} does not fit {bottom[0].shape} at axis {axis}")
        super().Reshape(bottom, top)

    def per_channel(self, shape: Shape, operand: Weights) -> PerChannel | None:
        if not operand.shape:
            return float(operand.array)
        return operand.array if len(operand.shape) == 1 and self.param.axis % len(shape) == 1 else None

    def operands(self, ops: Ops, bottom: Tensors, weights: Params) -> list[Tensor]:
        """The second bottom and the weights, shaped to broadcast against the first bottom."""
        rank = len(bottom[0].shape)
        return [
            ops.reshape(x, (*x.shape, *(1,) * (rank - self.param.axis % rank - len(x.shape)))) if x.shape else x
            for x in (*bottom[1:], *map(ops.constant, weights))
        ]


@register_layer("Scale")
class ScaleLayer(_BroadcastLayer):
    """y = x * scale, plus a learned bias if `bias_term`."""

    parameters = ("scale_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.scale_param
        shape, filler = self.operand_shape(bottom), param.filler if param.HasField("filler") else fillers.constant(1)
        self.declare_parameters(
            *[(shape, filler)] * (len(bottom) == 1), *[(shape, param.bias_filler)] * param.bias_term
        )

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        scale = None if others else self.per_channel(shape, weights[0])
        if scale is None:
            return None
        return epilogue.then_affine(scale, self.per_channel(shape, weights[1]) if self.param.bias_term else None)

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        return ops.map(lambda x, scale, *bias: sum(bias, x * scale), bottom[0], *self.operands(ops, bottom, weights))


@register_layer("Bias")
class BiasLayer(_BroadcastLayer):
    """y = x + bias"""

    parameters = ("bias_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.bias_param
        self.declare_parameters(*[(self.operand_shape(bottom), self.param.filler)] * (len(bottom) == 1))

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        shift = None if others else self.per_channel(shape, weights[0])
        return None if shift is None else epilogue.then_affine(None, shift)

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        return ops.map(lambda x, bias: x + bias, bottom[0], *self.operands(ops, bottom, weights))
