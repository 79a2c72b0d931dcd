"""Functions of one value, applied to each value of a blob."""

import math
from typing import TYPE_CHECKING

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step


def log_of_base(base: float) -> float:
    if base != -1 and not 0 < base < math.inf:
        raise CaffeError(f"base must be above 0, or -1 for e; found {base}")
    return 1.0 if base == -1 else math.log(base)


@register_layer("Sigmoid")
class SigmoidLayer(OpsLayer):
    """y = 1 / (1 + exp(-x))"""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.sigmoid(bottom[0].value)


@register_layer("TanH")
class TanHLayer(OpsLayer):
    """y = tanh(x)"""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.tanh(bottom[0].value)


@register_layer("AbsVal")
class AbsValLayer(OpsLayer):
    """y = |x|"""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = abs(bottom[0].value)


@register_layer("BNLL")
class BNLLLayer(OpsLayer):
    """y = log(1 + exp(x))"""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        small = ops.exp(ops.where(x > 0, -x, x))  # unlike `abs`, this has the right slope at 0
        top[0].value = ops.at_least(x, 0) + ops.where(small < 1e-3, small * (1 - 0.5 * small), ops.log(1 + small))


@register_layer("ELU")
class ELULayer(OpsLayer):
    """y = x above 0, and alpha * (exp(x) - 1) below. NVCaffe's `lambda` multiplies the result."""

    parameters = ("elu_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.layer_param.elu_param
        top[0].value = ops.where(x > 0, x, param.alpha * (ops.exp(x) - 1)) * getattr(param, "lambda")


@register_layer("Swish")
class SwishLayer(OpsLayer):
    """y = x * sigmoid(beta * x)"""

    parameters = ("swish_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        top[0].value = x * ops.sigmoid(self.layer_param.swish_param.beta * x)


@register_layer("Threshold")
class ThresholdLayer(OpsLayer):
    """y = 1 where x > threshold, and 0 elsewhere."""

    parameters = ("threshold_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.where(bottom[0].value > self.layer_param.threshold_param.threshold, 1, 0)


@register_layer("Exp")
class ExpLayer(OpsLayer):
    """y = base ** (shift + scale * x)"""

    parameters = ("exp_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.log_base = log_of_base(self.layer_param.exp_param.base)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.exp_param
        top[0].value = ops.exp(self.log_base * param.scale * bottom[0].value + self.log_base * param.shift)


@register_layer("Log")
class LogLayer(OpsLayer):
    """y = the logarithm of shift + scale * x to a base."""

    parameters = ("log_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.log_base = log_of_base(self.layer_param.log_param.base)
        if not self.log_base:
            raise self.error("there is no logarithm to the base 1")

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.log_param
        top[0].value = ops.log(param.scale * bottom[0].value + param.shift) * (1 / self.log_base)


@register_layer("Power")
class PowerLayer(OpsLayer):
    """y = (shift + scale * x) ** power"""

    parameters = ("power_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.layer_param.power_param
        if not param.power or not param.scale:  # as in Caffe, x is not looked at, even if it is a NaN
            top[0].value = ops.full(x.shape, (ops.constant(param.shift) ** param.power).array.item())
            return
        x = x if param.scale == 1 else x * param.scale
        top[0].value = ops.power(x + param.shift if param.shift else x, param.power)


@register_layer("Clip")
class ClipLayer(OpsLayer):
    """y = max(min, min(x, max))"""

    parameters = ("clip_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.clip_param
        if not all(param.HasField(bound) and not math.isnan(getattr(param, bound)) for bound in ("min", "max")):
            raise self.error("clip_param needs a number for both min and max")

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.clip_param
        top[0].value = ops.at_most(ops.at_least(bottom[0].value, param.min), max(param.min, param.max))

    def bottom_diffs(self, step: "Step") -> "Gradients":
        """Unlike ReLU's, Caffe's lets the diff of a value on a bound through."""
        x, param = step.x(), self.layer_param.clip_param
        return [step.dy * ((x >= param.min) & (x <= param.max))]
