"""The losses. The diff of a loss's top is its weight, which multiplies the gradient."""

import numpy as np

from caffe_lite.gradients.normalising import through_softmax
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers import classification, loss

_LEAST_DISTANCE = 1e-4  # Caffe adds this, so that a pair that coincides has a gradient of 0


def _differences(step: Step) -> np.ndarray:
    first, second = (step.x(index).reshape(step.shape[0], -1) for index in range(2))
    return first - second


@gradient_of(loss.EuclideanLossLayer)
def euclidean(layer: loss.EuclideanLossLayer, step: Step) -> Gradients:
    gradient = _differences(step) * (step.dy / step.shape[0])
    return [gradient, -gradient]


@gradient_of(loss.ContrastiveLossLayer)
def contrastive(layer: loss.ContrastiveLossLayer, step: Step) -> Gradients:
    param, differences = layer.layer_param.contrastive_loss_param, _differences(step)
    distance = np.linalg.norm(differences, axis=1, keepdims=True)
    if param.legacy_version:
        push = (distance**2 < param.margin).astype(np.float32)
    else:
        push = np.maximum(param.margin - distance, 0) / (distance + _LEAST_DISTANCE)
    gradient = differences * np.where(np.trunc(step.x(2)).reshape(-1, 1), 1, -push) * (step.dy / step.shape[0])
    return [gradient, -gradient]


@gradient_of(loss.SigmoidCrossEntropyLossLayer)
def sigmoid_cross_entropy(layer: loss.SigmoidCrossEntropyLossLayer, step: Step) -> Gradients:
    targets = step.x(1).reshape(step.shape)
    counted = np.trunc(targets) != (np.nan if layer.ignore_label is None else layer.ignore_label)
    errors = np.where(counted, 1 / (1 + np.exp(-step.x())) - targets, 0)
    return [errors * (step.dy / layer.normalizer(step.shape[0], counted))]


def _is_right(predictions: classification.Predictions) -> np.ndarray:
    return np.arange(predictions.scores.shape[1])[:, None] == predictions.labels


@gradient_of(classification.HingeLossLayer)
def hinge(layer: classification.HingeLossLayer, step: Step) -> Gradients:
    predictions, param = layer.predictions(step.bottom), layer.layer_param.hinge_loss_param
    signs = np.where(_is_right(predictions), -1, 1)
    margins = np.maximum(1 + signs * predictions.scores, 0)
    return [signs * (2 * margins if param.norm == param.L2 else margins > 0) * (step.dy / step.shape[0])]


@gradient_of(classification.MultinomialLogisticLossLayer)
def multinomial_logistic(layer: classification.MultinomialLogisticLossLayer, step: Step) -> Gradients:
    predictions = layer.predictions(step.bottom)
    probabilities = np.maximum(predictions.scores, classification._LEAST_PROBABILITY)
    return [_is_right(predictions) / probabilities * (-step.dy / step.shape[0])]


@gradient_of(classification.SoftmaxWithLossLayer, classification.InfogainLossLayer)
def softmax_loss(
    layer: classification.SoftmaxWithLossLayer | classification.InfogainLossLayer, step: Step
) -> Gradients:
    scores, labels, counted = predictions = layer.predictions(step.bottom)
    probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    if isinstance(layer, classification.InfogainLossLayer):
        gains = layer.matrix(step.bottom)[labels[:, 0]].swapaxes(1, 2)
    else:
        gains = _is_right(predictions).astype(np.float32)
    errors = np.where(counted, probabilities * gains.sum(axis=1, keepdims=True) - gains, 0)
    gradient = errors * (step.dy / layer.normalizer(len(scores), counted))
    return [sum((through_softmax(probabilities, top.diff.reshape(scores.shape), 1) for top in step.top[1:]), gradient)]
