"""Layers that divide by a statistic of their input."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.bn import BNLayer
from caffe_lite.layers.lrn import LRNLayer
from caffe_lite.layers.mvn import MVNLayer
from caffe_lite.layers.normalize import NormalizeLayer
from caffe_lite.layers.softmax import SoftmaxLayer


def through_softmax(y: np.ndarray, dy: np.ndarray, axis: int) -> np.ndarray:
    return y * (dy - (dy * y).sum(axis, keepdims=True))


@gradient_of(SoftmaxLayer)
def softmax(layer: SoftmaxLayer, step: Step) -> Gradients:
    return [through_softmax(step.y(), step.dy, layer.layer_param.softmax_param.axis)]


def _window_mean(values: np.ndarray, axes: Sequence[int], size: int) -> np.ndarray:
    """Over centred windows, with zeros beyond the ends."""
    for axis in axes:
        source = values.swapaxes(0, axis)
        total = source.copy("K")
        for shift in range(1, min(size // 2 + 1, len(source))):
            total[shift:] += source[:-shift]
            total[:-shift] += source[shift:]
        values = total.swapaxes(0, axis) / size
    return values


@gradient_of(LRNLayer)
def lrn(layer: LRNLayer, step: Step) -> Gradients:
    x, axes = step.x(), (1,) if layer.across else (2, 3)
    base = layer.k + layer.alpha * _window_mean(x * x, axes, layer.size)
    direct = step.dy * base**-layer.beta
    return [direct - 2 * layer.alpha * layer.beta * x * _window_mean(direct * x / base, axes, layer.size)]


def _mean(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return values.mean(axes, np.float64, keepdims=True).astype(np.float32)


def _standardised(x: np.ndarray, dy: np.ndarray, eps: float) -> np.ndarray:
    """Through each channel's own mean and variance over the batch."""
    axes = tuple(axis for axis in range(x.ndim) if axis != 1)
    centred = x - _mean(x, axes)
    variance = _mean(centred * centred, axes) + eps
    return (dy - _mean(dy, axes) - centred * (_mean(dy * centred, axes) / variance)) / np.sqrt(variance)


@gradient_of(BatchNormLayer)
def batch_norm(layer: BatchNormLayer, step: Step) -> Gradients:
    _, variance, *affine = map(step.per_channel, layer.stored_values())
    dy = step.dy * affine[0] if affine else step.dy
    return [dy / np.sqrt(variance + layer.eps) if layer.use_global_stats else _standardised(step.x(), dy, layer.eps)]


@gradient_of(BNLayer)
def bn(layer: BNLayer, step: Step) -> Gradients:
    scale, _, *stored = map(step.per_channel, step.weights())
    dy = step.dy * scale
    if layer.uses_the_batch:
        return [_standardised(step.x(), dy, layer.eps)]
    return [dy / np.sqrt(stored[1] + layer.eps) if stored else dy]


@gradient_of(NormalizeLayer)
def normalize(layer: NormalizeLayer, step: Step) -> Gradients:
    x, axes = step.x(), tuple(range(1, len(step.shape) if layer.param.across_spatial else 2))
    dy = math.prod(map(step.per_channel, step.weights()), start=step.dy)
    energy = (x * x).sum(axes, keepdims=True) + layer.param.eps
    return [(dy - x * ((dy * x).sum(axes, keepdims=True) / energy)) / np.sqrt(energy)]


@gradient_of(MVNLayer)
def mvn(layer: MVNLayer, step: Step) -> Gradients:
    dy, param = step.dy, layer.layer_param.mvn_param
    axes = tuple(range(1 if param.across_channels else 2, dy.ndim))
    dy = dy - _mean(dy, axes)
    if not param.normalize_variance:
        return [dy]
    x = step.x().reshape(dy.shape)
    centred = x - _mean(x, axes)
    deviation = np.sqrt(_mean(centred * centred, axes))
    pull = np.where(deviation > 0, _mean(dy * centred, axes) / deviation / (deviation + param.eps), 0)
    return [(dy - centred * pull) / (deviation + param.eps)]
