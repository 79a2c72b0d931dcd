"""The layers that pick rows by indices that arrive in a blob."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops, Tensor
from caffe_lite.ops import formula as f


class _LookupLayer(KernelLayer):
    def rows_of(self, ops: Ops, table: Tensor, indices: Tensor) -> Tensor:
        """A fraction is cut off, as in Caffe. An index that is out of range, or a NaN, fails the pass."""
        rows, indices = table.shape[0], ops.reshape(indices, (indices.count,))
        message = f"expected indices from 0 to {rows - 1}, found one outside that range or a NaN"
        outside = ops.map(lambda index: f.where(index >= 0, f.where(index < rows, 0, 1), 1), indices)
        ops.refuse_if(outside, lambda: self.error(message))
        return ops.take(table, 0, indices)


@register_layer("Embed")
class EmbedLayer(_LookupLayer):
    """y = W[x] + b, along a new last axis."""

    parameters = ("embed_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.embed_param
        self.require_positive(num_output=param.num_output, input_dim=param.input_dim)
        table, bias = (
            ((param.input_dim, param.num_output), param.weight_filler),
            ((param.num_output,), param.bias_filler),
        )
        self.declare_parameters(table, *[bias] * param.bias_term)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape, self.layer_param.embed_param.num_output)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        rows = self.rows_of(ops, ops.constant(weights[0]), bottom[0])
        if len(weights) > 1:
            rows = ops.map(lambda row, bias: row + bias, rows, ops.constant(weights[1]))
        return [ops.reshape(rows, top[0].shape)]


@register_layer("BatchReindex")
class BatchReindexLayer(_LookupLayer):
    """y[i] = x[indices[i]], where the second bottom holds the indices."""

    bottoms = 2

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 1, MANY)
        self.require_axes(bottom[1], 1)
        top[0].reshape(bottom[1].count, *bottom[0].shape[1:])

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return [self.rows_of(ops, *bottom)]
