"""Functions of each value on its own."""

import math

import numpy as np

from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers import activation, modern_activation
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.layers.relu import PReLULayer, ReLU6Layer, ReLULayer


def _rectified(step: Step, slope: np.ndarray | float, low: float = -math.inf, high: float = math.inf) -> Gradients:
    # In place, the top tells which side each value was on, unless a negative slope has flipped its sign.
    values = step.y() if step.is_in_place and np.min(slope) >= 0 else step.x()
    factor = np.where(values > 0, np.float32(1), np.float32(slope)) if np.any(slope) else values > 0
    if (low, high) != (-math.inf, math.inf):
        factor = factor * ((step.y() > low) & (step.y() < high))
    return [step.dy * factor]


@gradient_of(ReLULayer, ReLU6Layer)
def relu(layer: ReLULayer, step: Step) -> Gradients:
    return _rectified(step, layer.settings().negative_slope, *layer.bounds())


@gradient_of(PReLULayer)
def prelu(layer: PReLULayer, step: Step) -> Gradients:
    return _rectified(step, step.per_channel(step.weights()[0]))


@gradient_of(DropoutLayer)
def dropout(layer: DropoutLayer, step: Step) -> Gradients:
    if not layer.is_random:
        return [step.dy if layer.scale_train else step.dy * layer.kept]
    if not hasattr(layer, "mask") or layer.mask.shape != step.shape:
        raise layer.error(f"it has drawn no mask for the shape {step.shape}; run forward first")
    return [step.dy * layer.mask]


@gradient_of(activation.SigmoidLayer)
def sigmoid(layer: activation.SigmoidLayer, step: Step) -> Gradients:
    y = step.y()
    return [step.dy * y * (1 - y)]


@gradient_of(activation.TanHLayer)
def tanh(layer: activation.TanHLayer, step: Step) -> Gradients:
    return [step.dy * (1 - step.y() ** 2)]


@gradient_of(activation.AbsValLayer)
def absolute(layer: activation.AbsValLayer, step: Step) -> Gradients:
    return [step.dy * np.sign(step.x())]


@gradient_of(activation.BNLLLayer, modern_activation.SoftplusLayer)
def softplus(layer: activation.BNLLLayer, step: Step) -> Gradients:
    return [step.dy * -np.expm1(-step.y())]


@gradient_of(activation.ELULayer)
def elu(layer: activation.ELULayer, step: Step) -> Gradients:
    x, param = step.x(), layer.layer_param.elu_param
    return [step.dy * np.where(x > 0, getattr(param, "lambda"), param.alpha * np.exp(x))]


@gradient_of(activation.SwishLayer)
def swish(layer: activation.SwishLayer, step: Step) -> Gradients:
    scaled = layer.layer_param.swish_param.beta * step.x()
    gate = 1 / (1 + np.exp(-scaled))
    return [step.dy * gate * (1 + scaled * (1 - gate))]


@gradient_of(activation.ExpLayer)
def exp(layer: activation.ExpLayer, step: Step) -> Gradients:
    return [step.dy * step.y() * (layer.log_base * layer.layer_param.exp_param.scale)]


@gradient_of(activation.LogLayer)
def log(layer: activation.LogLayer, step: Step) -> Gradients:
    param = layer.layer_param.log_param
    return [step.dy * (param.scale / layer.log_base) / (param.scale * step.x() + param.shift)]


@gradient_of(activation.PowerLayer)
def power(layer: activation.PowerLayer, step: Step) -> Gradients:
    param = layer.layer_param.power_param
    slope = param.power * param.scale
    if param.power == 1 or not slope:
        return [step.dy * slope]
    return [step.dy * slope * (param.scale * step.x() + param.shift) ** (param.power - 1)]


@gradient_of(activation.ClipLayer)
def clip(layer: activation.ClipLayer, step: Step) -> Gradients:
    x, param = step.x(), layer.layer_param.clip_param
    return [step.dy * ((x >= param.min) & (x <= param.max))]


@gradient_of(modern_activation.MishLayer)
def mish(layer: modern_activation.MishLayer, step: Step) -> Gradients:
    x = step.x()
    gate = np.tanh(np.logaddexp(0, x))
    return [step.dy * (gate + x * (1 - gate * gate) / (1 + np.exp(-x)))]


@gradient_of(modern_activation.HardSigmoidLayer)
def hard_sigmoid(layer: modern_activation.HardSigmoidLayer, step: Step) -> Gradients:
    y = step.y()
    return [step.dy * layer.layer_param.hardsigmoid_param.alpha * ((y > 0) & (y < 1))]


@gradient_of(modern_activation.HardSwishLayer)
def hard_swish(layer: modern_activation.HardSwishLayer, step: Step) -> Gradients:
    x = step.x()
    return [step.dy * np.where(abs(x) < 3, x / 3 + 0.5, x > 0)]


@gradient_of(modern_activation.IdentityLayer)
def identity(layer: modern_activation.IdentityLayer, step: Step) -> Gradients:
    return [step.dy]
