"""Accuracy, and the losses that hold scores for each class against a label."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from caffe_lite import formats
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.loss import LossLayer
from caffe_lite.support.files import native_path

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step

_LEAST_PROBABILITY = 1e-20  # where Caffe clips before a logarithm; SoftmaxWithLoss goes down to FLT_MIN


class Predictions(NamedTuple):
    scores: np.ndarray  # (outer, classes, inner)
    labels: np.ndarray  # (outer, 1, inner) integers, with 0 for those ignored
    counted: np.ndarray  # (outer, 1, inner): which are not ignored

    def at_labels(self, values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, self.labels, axis=1)

    @property
    def is_right(self) -> np.ndarray:
        return np.arange(self.scores.shape[1])[:, None] == self.labels

    def softmax(self) -> np.ndarray:
        powers = np.exp(self.scores - self.scores.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)


class LabelledLayer(Layer):
    """The first bottom has scores, and the second the right class for each prediction."""

    @property
    def ignore_label(self) -> int | None:
        return None

    def layout(self, bottom: Blobs) -> tuple[int, int, int]:
        """The scores as (outer, classes, inner). Unless a layer has an axis, each whole sample is one prediction."""
        return bottom[0].shape[0], math.prod(bottom[0].shape[1:]), 1

    def around(self, bottom: Blobs, axis: int) -> tuple[int, int, int]:
        shape, axis = bottom[0].shape, self.axis_of(bottom[0], axis)
        return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])

    def check_shapes(self, bottom: Blobs) -> None:
        outer, classes, inner = self.layout(bottom)
        self.require_positive(classes=classes)
        if bottom[1].count != outer * inner:
            raise self.error(
                f"expected {outer * inner} labels for scores of shape {bottom[0].shape}, found {bottom[1].shape}"
            )

    def predictions(self, bottom: Blobs) -> Predictions:
        """A label's fraction is cut off, as in Caffe."""
        outer, classes, inner = self.layout(bottom)
        given = bottom[1].data.reshape(outer, 1, inner)
        labels = np.trunc(given, dtype=float)
        counted = labels != (np.nan if self.ignore_label is None else self.ignore_label)
        wrong = counted & ~((labels >= 0) & (labels < classes))
        if wrong.any():
            raise self.error(f"expected labels from 0 to {classes - 1}, found {given[wrong][0]:g}")
        scores = bottom[0].data.reshape(outer, classes, inner)
        return Predictions(scores, np.where(counted, labels, 0).astype(np.intp), counted)


@register_layer("Accuracy")
class AccuracyLayer(LabelledLayer):
    """The share of labels that are among their `top_k` scores. A second top has that share for each class.

    As in ArgMax, the last class wins a tie. Scores with a NaN among them are never right.
    """

    bottoms, tops = 2, (1, 2)
    parameters = ("accuracy_param",)
    is_stateless = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.accuracy_param
        self.require_positive(top_k=self.param.top_k)
        self.refuse_in_place(bottom, top)

    @property
    def ignore_label(self) -> int | None:
        return self.param.ignore_label if self.param.HasField("ignore_label") else None

    def layout(self, bottom: Blobs) -> tuple[int, int, int]:
        return self.around(bottom, self.param.axis)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.check_shapes(bottom)
        classes = self.layout(bottom)[1]
        if self.param.top_k > classes:
            raise self.error(f"top_k is {self.param.top_k}, but there are only {classes} classes")
        for blob, shape in zip(top, [(), (classes,)]):
            blob.reshape(*shape)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        scores, labels, counted = predictions = self.predictions(bottom)
        own, classes = predictions.at_labels(scores), scores.shape[1]
        ahead = np.where(np.arange(classes)[:, None] > labels, scores >= own, scores > own)
        right = ahead.sum(axis=1, keepdims=True) < self.param.top_k
        right &= counted & ~np.isnan(scores).any(axis=1, keepdims=True)
        top[0].data[...] = right.sum() / max(counted.sum(), 1)
        if len(top) > 1:
            hits, tries = (np.bincount(labels[chosen], minlength=classes) for chosen in (right, counted))
            top[1].data[...] = hits / np.maximum(tries, 1)


@register_layer("HingeLoss")
class HingeLossLayer(LabelledLayer, LossLayer):
    """One against all: the sum of max(0, 1 - x) for the right class and max(0, 1 + x) for the others, by sample."""

    parameters = ("hinge_loss_param",)

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        margins, param = self._margins(self.predictions(bottom)), self.layer_param.hinge_loss_param
        return (margins**2 if param.norm == param.L2 else margins).sum(dtype=float) / len(margins)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        predictions, param = self.predictions(step.bottom), self.layer_param.hinge_loss_param
        margins, signs = self._margins(predictions), np.where(predictions.is_right, -1, 1)
        return [signs * (2 * margins if param.norm == param.L2 else margins > 0) * (step.dy / step.shape[0])]

    def _margins(self, predictions: Predictions) -> np.ndarray:
        return np.maximum(1 + np.where(predictions.is_right, -predictions.scores, predictions.scores), 0)


@register_layer("MultinomialLogisticLoss")
class MultinomialLogisticLossLayer(LabelledLayer, LossLayer):
    """The mean of -log(p) for the right class. The first bottom holds probabilities."""

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        predictions = self.predictions(bottom)
        right = np.maximum(predictions.at_labels(predictions.scores), _LEAST_PROBABILITY)
        return -np.log(right, dtype=float).sum() / len(right)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        predictions = self.predictions(step.bottom)
        return [predictions.is_right / np.maximum(predictions.scores, _LEAST_PROBABILITY) * (-step.dy / step.shape[0])]


class _SoftmaxLossLayer(LabelledLayer, LossLayer):
    """Supplies `terms`, the loss of each prediction. A second top has the softmax of the scores."""

    tops = (1, 2)
    ignore_label = LossLayer.ignore_label

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().Reshape(bottom, top)
        for blob in top[1:]:
            blob.ReshapeLike(bottom[0])

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        scores, _, counted = predictions = self.predictions(bottom)
        probabilities = predictions.softmax()
        for blob in top[1:]:
            blob.data[...] = probabilities.reshape(blob.shape)
        return self.terms(bottom, predictions, probabilities).sum(where=counted) / self.normalizer(len(scores), counted)

    def terms(self, bottom: Blobs, predictions: Predictions, probabilities: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def gains(self, bottom: Blobs, predictions: Predictions) -> np.ndarray:
        """What each class's logarithm counts for."""
        return predictions.is_right.astype(np.float32)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        scores, _, counted = predictions = self.predictions(step.bottom)
        probabilities, gains = predictions.softmax(), self.gains(step.bottom, predictions)
        errors = np.where(counted, probabilities * gains.sum(axis=1, keepdims=True) - gains, 0)
        diff = errors * (step.dy / self.normalizer(len(scores), counted))
        for blob in step.top[1:]:
            dy = blob.diff.reshape(scores.shape)
            diff = diff + probabilities * (dy - (dy * probabilities).sum(axis=1, keepdims=True))
        return [diff]


@register_layer("SoftmaxWithLoss")
class SoftmaxWithLossLayer(_SoftmaxLossLayer):
    """-log(softmax(x)) for the right class; by default, its mean over the labels not ignored."""

    parameters = ("softmax_param", "loss_param")

    def layout(self, bottom: Blobs) -> tuple[int, int, int]:
        return self.around(bottom, self.layer_param.softmax_param.axis)

    def terms(self, bottom: Blobs, predictions: Predictions, probabilities: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(predictions.at_labels(probabilities), np.finfo(np.float32).tiny), dtype=float)


@register_layer("InfogainLoss")
class InfogainLossLayer(_SoftmaxLossLayer):
    """The sum over classes k of -H[label, k] log(softmax(x)[k]). H is the third bottom, or the file `source`."""

    bottoms = (2, 3)
    parameters = ("infogain_loss_param", "loss_param")

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        super().LayerSetUp(bottom, top)
        if len(bottom) < 3:
            if not self.layer_param.infogain_loss_param.source:
                raise self.error("the matrix must be a third bottom, or the file in infogain_loss_param.source")
            self._stored = formats.read_binaryproto(native_path(self.layer_param.infogain_loss_param.source))

    def layout(self, bottom: Blobs) -> tuple[int, int, int]:
        return self.around(bottom, self.layer_param.infogain_loss_param.axis)

    def check_shapes(self, bottom: Blobs) -> None:
        super().check_shapes(bottom)
        classes, shape = self.layout(bottom)[1], bottom[2].shape if len(bottom) > 2 else self._stored.shape
        if math.prod(shape) != classes**2:
            raise self.error(f"expected a matrix of {classes} x {classes} values, found the shape {shape}")

    def matrix(self, bottom: Blobs) -> np.ndarray:
        return (bottom[2].data if len(bottom) > 2 else self._stored).reshape(self.layout(bottom)[1], -1)

    def gains(self, bottom: Blobs, predictions: Predictions) -> np.ndarray:
        return self.matrix(bottom)[predictions.labels[:, 0]].swapaxes(1, 2)

    def terms(self, bottom: Blobs, predictions: Predictions, probabilities: np.ndarray) -> np.ndarray:
        gains = self.gains(bottom, predictions)
        return -(gains * np.log(np.maximum(probabilities, _LEAST_PROBABILITY), dtype=float)).sum(axis=1, keepdims=True)
