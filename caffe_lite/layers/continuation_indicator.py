"""The second bottom of a recurrent layer, for sequences that all start at the first step."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value


def first_step_starts(steps: int, streams: int) -> Value:
    return ops.pad(ops.full((steps - 1, streams), 1), (1, 0), (steps, streams))


@register_layer("ContinuationIndicator")
class ContinuationIndicatorLayer(OpsLayer):
    """(time_step, batch_size): 0 at the first step and 1 after it."""

    bottoms = 0
    origin = "warpctc-caffe"
    parameters = ("continuation_indicator_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.continuation_indicator_param
        self.require_positive(time_step=param.time_step, batch_size=param.batch_size)
        top[0].reshape(param.time_step, param.batch_size)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = first_step_starts(*top[0].shape)
