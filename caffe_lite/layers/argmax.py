"""The positions of the largest values."""

import math

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops, Tensor


@register_layer("ArgMax")
class ArgMaxLayer(KernelLayer):
    """The `top_k` largest along `axis`, or in each whole sample. The last wins a tie, and a NaN beats any number."""

    parameters = ("argmax_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.argmax_param
        self.require_positive(top_k=self.param.top_k)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, shape = self.param, bottom[0].shape
        if param.HasField("axis"):
            axis = self.axis_of(bottom[0], param.axis)
            ranked, sizes = shape[axis], (*shape[:axis], param.top_k, *shape[axis + 1 :])
        else:
            self.require_axes(bottom[0], 1, MANY)
            ranked, sizes = math.prod(shape[1:]), (shape[0], 1 + param.out_max_val, param.top_k, *[1] * len(shape[3:]))
        if param.top_k > ranked:
            raise self.error(f"top_k is {param.top_k}, but the shape {shape} has only {ranked} values to rank")
        top[0].reshape(*sizes)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), param, shape = bottom, self.param, top[0].shape
        if not param.HasField("axis"):
            ranking = self._rank(ops, x, x.count // shape[0])
            return [ops.reshape(ranking.narrow(1, 0, shape[1]), shape)]
        axis = param.axis % len(shape)
        order = [*(other for other in x.order if other != axis), axis]
        ranking = self._rank(ops, x.permute(*order), x.shape[axis])
        result = ops.reshape(ranking.narrow(1, int(param.out_max_val), 1), tuple(shape[a] for a in order))
        return [result.permute(*map(order.index, range(len(order))))]

    def _rank(self, ops: Ops, x: Tensor, length: int) -> Tensor:
        """For each run of `length` values, a row of indices and a row of values."""
        rows, k = x.count // length, self.param.top_k
        ranking = ops.empty((rows, 2, k))
        ops.launch("top_k", rows, length * k.bit_length(), x=ops.contiguous(x), y=ranking, length=length, k=k)
        return ranking
