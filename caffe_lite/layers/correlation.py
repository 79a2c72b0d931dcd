"""FlowNet's comparison of two maps."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Window
from caffe_lite.support.shapes import ceil_div, checked_count


@register_layer("Correlation")
class CorrelationLayer(OpsLayer):
    """The mean product of a patch of the first map and a displaced patch of the second: a channel a displacement.

    SUBTRACT takes the mean absolute difference instead. Patches are `stride_1` apart, and displacements `stride_2`.
    """

    bottoms = 2
    origin = "FlowNet, OpenCV"
    parameters = ("correlation_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.correlation_param
        self.require_positive(stride_1=param.stride_1, stride_2=param.stride_2)
        if param.kernel_size % 2 == 0 or not param.HasField("max_displacement"):
            raise self.error("correlation_param needs an odd kernel_size and a max_displacement")
        self.reach = param.max_displacement // param.stride_2

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        param, shape = self.param, bottom[0].shape
        if bottom[1].shape != shape:
            raise self.error(f"both bottoms must have one shape, found {shape} and {bottom[1].shape}")
        margin = 2 * (param.max_displacement - param.pad) + param.kernel_size - 1
        sizes = [ceil_div(size - margin, param.stride_1) for size in shape[2:]]
        if min(*sizes, *shape[1:]) < 1:
            raise self.error(f"max_displacement and kernel_size leave no output for the shape {shape}")
        checked_count((*shape[:2], *(size + 2 * (param.max_displacement + param.pad) for size in shape[2:])))
        top[0].reshape(shape[0], (2 * self.reach + 1) ** 2, *sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param, (n, channels, height, width) = self.param, bottom[0].shape
        border = max(param.pad - param.max_displacement, 0)  # the padding that patches themselves reach into
        a, b = (blob.value for blob in bottom)
        if border:
            padded = n, channels, height + 2 * border, width + 2 * border
            a, b = (ops.pad(x, (0, 0, border, border), padded) for x in (a, b))
        sums = ops.correlate(a, b, self.reach, param.stride_2, param.correlation_type == param.SUBTRACT)
        skipped = max(param.max_displacement - param.pad, 0)
        for axis in 2, 3:
            sums = sums.narrow(axis, skipped, sums.shape[axis] - 2 * skipped)
        if (param.kernel_size, param.stride_1) != (1, 1):
            sums = ops.pool("average", sums, Window((param.kernel_size,) * 2, (param.stride_1,) * 2), top[0].shape[2:])
        top[0].value = sums * (1 / channels)
