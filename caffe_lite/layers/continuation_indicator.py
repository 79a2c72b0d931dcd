"""The second bottom of a recurrent layer, for sequences that all start at the first step."""

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops, Tensor


def first_step_starts(ops: Ops, steps: int, streams: int) -> Tensor:
    out = ops.empty((steps, streams))
    ops.fill(out.narrow(0, 0, 1), 0)
    ops.fill(out.narrow(0, 1, steps - 1), 1)
    return out


@register_layer("ContinuationIndicator")
class ContinuationIndicatorLayer(KernelLayer):
    """(time_step, batch_size): 0 at the first step and 1 after it."""

    bottoms = 0
    origin = "warpctc-caffe"
    parameters = ("continuation_indicator_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.continuation_indicator_param
        self.require_positive(time_step=param.time_step, batch_size=param.batch_size)
        top[0].reshape(param.time_step, param.batch_size)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return [first_step_starts(ops, *top[0].shape)]
