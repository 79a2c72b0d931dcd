"""The layers that pick rows by indices that arrive in a blob."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value


def require_indices(indices: Value, count: int, message: str) -> None:
    """An index that is out of range, or a NaN, fails the pass."""
    ops.refuse_if(ops.where(indices >= 0, ops.where(indices < count, 0, 1), 1), message)


def _rows_of(table: Value, indices: Value) -> Value:
    rows = table.shape[0]
    require_indices(indices, rows, f"expected indices from 0 to {rows - 1}, found one outside that range or a NaN")
    return ops.take(table, 0, indices)


@register_layer("Embed")
class EmbedLayer(OpsLayer):
    """y = W[x] + b, along a new last axis."""

    parameters = ("embed_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.embed_param
        self.require_positive(num_output=param.num_output, input_dim=param.input_dim)
        bias = [((param.num_output,), param.bias_filler)] if param.bias_term else []
        self.declare_parameters(((param.input_dim, param.num_output), param.weight_filler), *bias)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape, self.layer_param.embed_param.num_output)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        table, *bias = self.blob_values()
        rows = _rows_of(table, bottom[0].value)
        top[0].value = (rows + bias[0] if bias else rows).reshape(top[0].shape)


@register_layer("BatchReindex")
class BatchReindexLayer(OpsLayer):
    """y[i] = x[indices[i]], where the second bottom holds the indices."""

    bottoms = 2

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 1, MANY)
        self.require_axes(bottom[1], 1)
        top[0].reshape(bottom[1].count, *bottom[0].shape[1:])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = _rows_of(bottom[0].value, bottom[1].value)
