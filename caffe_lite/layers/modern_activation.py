"""Functions of one value that came after Caffe, and that converters and OpenCV added to it."""

import math

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.activation import BNLLLayer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value

_MISH_IS_LINEAR = 20  # above this, to float32's precision
# Abramowitz and Stegun's formula 7.1.26 for erfc, which is within 1.5e-7.
_ERFC_SCALE = 0.3275911
_ERFC_COEFFICIENTS = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592


def _unit_range(x: Value) -> Value:
    return ops.at_most(ops.at_least(x, 0), 1)


@register_layer("Mish")
class MishLayer(OpsLayer):
    """y = x * tanh(log(1 + exp(x)))"""

    origin = "YOLO ports, OpenCV"

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        power = ops.exp(ops.at_most(x, _MISH_IS_LINEAR))
        squared = power * (power + 2)  # (1 + power)² - 1, which gives the tanh without a logarithm
        top[0].value = x * (squared / (squared + 2))


@register_layer("Softplus")
class SoftplusLayer(BNLLLayer):
    origin = "OpenCV, Synopsys"


@register_layer("HardSigmoid")
class HardSigmoidLayer(OpsLayer):
    """y = alpha * x + beta, kept between 0 and 1."""

    origin = "PyTorch ports, OpenCV"
    parameters = ("hardsigmoid_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.hardsigmoid_param
        top[0].value = _unit_range(bottom[0].value * param.alpha + param.beta)


@register_layer("HardSwish")
class HardSwishLayer(OpsLayer):
    """y = x times x / 6 + 1 / 2, of which the latter is kept between 0 and 1."""

    origin = "PyTorch ports, OpenCV"

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        top[0].value = x * _unit_range(x * (1 / 6) + 0.5)


@register_layer("Gelu")
class GeluLayer(OpsLayer):
    """y = x times the chance that a standard normal value is below x."""

    origin = "OpenCV"

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        t = 1 / (1 + abs(x) * (_ERFC_SCALE / math.sqrt(2)))
        polynomial = t * _ERFC_COEFFICIENTS[0]
        for coefficient in _ERFC_COEFFICIENTS[1:]:
            polynomial = (polynomial + coefficient) * t
        tail = 0.5 * polynomial * ops.exp(-0.5 * x * x)
        top[0].value = x * ops.where(x < 0, tail, 1 - tail)


@register_layer("Identity")
class IdentityLayer(OpsLayer):
    """y = x"""

    origin = "OpenCV"

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value
