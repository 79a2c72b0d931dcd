"""The positions of the largest values."""

import math
from typing import TYPE_CHECKING

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step


@register_layer("ArgMax")
class ArgMaxLayer(OpsLayer):
    """The `top_k` largest along `axis`, or in each whole sample. The last wins a tie, and a NaN beats any number."""

    parameters = ("argmax_param",)
    chooses_labels = True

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

    def chooses_among_pixels(self, bottom: Blobs, top: Blobs) -> bool:
        if self.param.HasField("axis"):
            return bottom[0].num_axes > 3 and self.axis_of(bottom[0], self.param.axis) > 1
        return math.prod(bottom[0].shape[2:]) > 1

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param, shape = bottom[0].value, self.param, top[0].shape
        if param.HasField("axis"):
            ranking = ops.top_k(x, param.axis, param.top_k).narrow(0, int(param.out_max_val), 1)
        else:  # each sample has its indices, and perhaps then its values
            samples = x.reshape((shape[0], x.count // shape[0]))
            ranking = ops.top_k(samples, 1, param.top_k).narrow(0, 0, shape[1]).permute(1, 0, 2)
        top[0].value = ranking.reshape(shape)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        if not self.param.out_max_val:
            raise self.error("its gradient is not implemented, since positions change only in steps")
        return super().bottom_diffs(step)
