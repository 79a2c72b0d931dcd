"""Functions of one value, applied to each value of a blob."""

import math

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops import formula as f


class FormulaLayer(EpilogueLayer):
    """Supplies `formula`, which both backends compile."""

    def formula(self, x: f.Term) -> f.Operand:
        raise NotImplementedError

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        return ops.map(self.formula, bottom[0])

    def log_of_base(self, base: float) -> float:
        if base != -1 and not 0 < base < math.inf:
            raise self.error(f"base must be above 0, or -1 for e; found {base}")
        return 1.0 if base == -1 else math.log(base)


@register_layer("Sigmoid")
class SigmoidLayer(FormulaLayer):
    """y = 1 / (1 + exp(-x))"""

    def formula(self, x: f.Term) -> f.Operand:
        return f.sigmoid(x)


@register_layer("TanH")
class TanHLayer(FormulaLayer):
    """y = tanh(x)"""

    def formula(self, x: f.Term) -> f.Operand:
        return f.tanh(x)


@register_layer("AbsVal")
class AbsValLayer(FormulaLayer):
    """y = |x|"""

    def formula(self, x: f.Term) -> f.Operand:
        return abs(x)


@register_layer("BNLL")
class BNLLLayer(FormulaLayer):
    """y = log(1 + exp(x))"""

    def formula(self, x: f.Term) -> f.Operand:
        small = f.exp(-abs(x))
        return f.at_least(x, 0) + f.where(small < 1e-3, small * (1 - 0.5 * small), f.log(1 + small))


@register_layer("ELU")
class ELULayer(FormulaLayer):
    """y = x above 0, and alpha * (exp(x) - 1) below. NVCaffe's `lambda` multiplies the result."""

    parameters = ("elu_param",)

    def formula(self, x: f.Term) -> f.Operand:
        param = self.layer_param.elu_param
        return f.where(x > 0, x, param.alpha * (f.exp(x) - 1)) * getattr(param, "lambda")


@register_layer("Swish")
class SwishLayer(FormulaLayer):
    """y = x * sigmoid(beta * x)"""

    parameters = ("swish_param",)

    def formula(self, x: f.Term) -> f.Operand:
        return x * f.sigmoid(self.layer_param.swish_param.beta * x)


@register_layer("Threshold")
class ThresholdLayer(FormulaLayer):
    """y = 1 where x > threshold, and 0 elsewhere."""

    parameters = ("threshold_param",)

    def formula(self, x: f.Term) -> f.Operand:
        return f.where(x > self.layer_param.threshold_param.threshold, 1, 0)


@register_layer("Exp")
class ExpLayer(FormulaLayer):
    """y = base ** (shift + scale * x)"""

    parameters = ("exp_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.log_base = self.log_of_base(self.layer_param.exp_param.base)

    def formula(self, x: f.Term) -> f.Operand:
        param = self.layer_param.exp_param
        return f.exp(self.log_base * param.scale * x + self.log_base * param.shift)


@register_layer("Log")
class LogLayer(FormulaLayer):
    """y = the logarithm of shift + scale * x to a base."""

    parameters = ("log_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.log_base = self.log_of_base(self.layer_param.log_param.base)
        if not self.log_base:
            raise self.error("there is no logarithm to the base 1")

    def formula(self, x: f.Term) -> f.Operand:
        param = self.layer_param.log_param
        return f.log(param.scale * x + param.shift) * (1 / self.log_base)


@register_layer("Power")
class PowerLayer(FormulaLayer):
    """y = (shift + scale * x) ** power"""

    parameters = ("power_param",)

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        param = self.layer_param.power_param
        if param.power != 1 or not param.scale:
            return None
        if param.scale == 1 and not param.shift:
            return epilogue
        return epilogue.then_affine(None if param.scale == 1 else param.scale, param.shift or None)

    def formula(self, x: f.Term) -> f.Operand:
        param = self.layer_param.power_param
        if param.power and param.scale:
            return f.power(param.scale * x + param.shift, param.power)
        with np.errstate(all="ignore"):  # as in Caffe, x is not looked at, even if it is a NaN
            return float(np.float32(param.shift) ** np.float32(param.power))


@register_layer("Clip")
class ClipLayer(EpilogueLayer):
    """y = max(min, min(x, max))"""

    parameters = ("clip_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.clip_param
        if not all(param.HasField(bound) and not math.isnan(getattr(param, bound)) for bound in ("min", "max")):
            raise self.error("clip_param needs a number for both min and max")

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        param = self.layer_param.clip_param
        return epilogue.then_activate(low=param.min, high=max(param.min, param.max))
