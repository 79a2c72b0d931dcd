"""Sums, products and maxima."""

import math

import numpy as np

from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.axpy import AxpyLayer
from caffe_lite.layers.eltwise import EltwiseLayer
from caffe_lite.layers.reduction import ReductionLayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer


def summed_like(gradient: np.ndarray, operand: np.ndarray) -> np.ndarray:
    """The gradient for an operand that was broadcast, and has all the axes."""
    return gradient.sum(tuple(axis for axis, size in enumerate(operand.shape) if size == 1), np.float64)


@gradient_of(EltwiseLayer)
def eltwise(layer: EltwiseLayer, step: Step) -> Gradients:
    dy, param = step.dy, layer.param
    if param.operation in (param.DIV, param.MIN) or any(blob.shape != dy.shape for blob in step.bottom):
        raise layer.error("the gradient of DIV, of MIN and of a broadcast is not implemented")
    if param.operation == param.SUM:
        return [dy if factor == 1 else dy * factor for factor in layer.coefficients]
    xs = [step.x(index) for index in range(len(step.bottom))]
    if param.operation == param.PROD:
        return [math.prod(xs[:index] + xs[index + 1 :], start=dy) for index in range(len(xs))]
    # Caffe settles a tie in favour of the second bottom, then the first, then the rest in turn.
    ranking = np.array([1, 0, *range(2, len(xs))] if len(xs) > 1 else [0])
    winners = ranking[np.argmax([xs[index] for index in ranking], axis=0)]
    return [dy * (winners == index) for index in range(len(xs))]


def _lined_up(layer: ScaleLayer | BiasLayer, step: Step, operand: np.ndarray) -> np.ndarray:
    rank = len(step.shape)
    axis = layer.axis % rank if operand.ndim else 0
    return operand.reshape((1,) * axis + operand.shape + (1,) * (rank - axis - operand.ndim))


@gradient_of(ScaleLayer)
def scale(layer: ScaleLayer, step: Step) -> Gradients:
    factor = _lined_up(layer, step, step.x(1) if len(step.bottom) > 1 else layer.blob_values()[0].array)
    return [step.dy * factor, summed_like(step.dy * step.x(), factor) if any(step.wanted[1:]) else None]


@gradient_of(BiasLayer)
def bias(layer: BiasLayer, step: Step) -> Gradients:
    return [step.dy, *(summed_like(step.dy, _lined_up(layer, step, blob.diff)) for blob in step.bottom[1:])]


@gradient_of(AxpyLayer)
def axpy(layer: AxpyLayer, step: Step) -> Gradients:
    dy = step.dy
    gate = step.x(0).reshape(dy.shape[:2] + (1,) * (dy.ndim - 2))
    return [summed_like(dy * step.x(1), gate), dy * gate, dy]


@gradient_of(ReductionLayer)
def reduction(layer: ReductionLayer, step: Step) -> Gradients:
    param, reduced = layer.layer_param.reduction_param, step.shape[step.dy.ndim :]
    dy = np.reshape(param.coeff * step.dy, step.top[0].shape + (1,) * len(reduced))
    if param.operation == param.ASUM:
        return [dy * np.sign(step.x())]
    if param.operation == param.SUMSQ:
        return [2 * dy * step.x()]
    return [np.broadcast_to(dy / math.prod(reduced) if param.operation == param.MEAN else dy, step.shape)]
