"""What all losses share, and those that compare two blobs value by value. Losses run on the host, in float64."""

import math
from typing import TYPE_CHECKING

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Arity, Blobs
from caffe_lite.layers.base import DifferentiableLayer
from caffe_lite.proto.caffe_pb2 import LossParameter

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step

_LEAST_DISTANCE = 1e-4  # Caffe adds this, so that a pair that coincides has a gradient of 0


class LossLayer(DifferentiableLayer):
    """Supplies `loss`, which becomes a 0-D top. `loss_weight` does not change that top, but is its diff."""

    bottoms: Arity = 2
    tops: Arity = 1
    is_loss = is_stateless = True
    default_normalization = LossParameter.VALID

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.refuse_in_place(bottom, top)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 1, MANY)
        if bottom[0].shape[:1] != bottom[1].shape[:1]:
            raise self.error(f"the bottoms must have one batch size, found {bottom[0].shape} and {bottom[1].shape}")
        self.check_shapes(bottom)
        top[0].reshape()

    def check_shapes(self, bottom: Blobs) -> None:
        if bottom[0].count != bottom[1].count:
            raise self.error(f"the bottoms must be of one size, found {bottom[0].shape} and {bottom[1].shape}")

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        with np.errstate(all="ignore"):  # an infinite loss, or a NaN, is an answer
            top[0].data[...] = self.loss(bottom, top)

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        raise NotImplementedError

    @property
    def ignore_label(self) -> int | None:
        param = self.layer_param.loss_param
        return param.ignore_label if param.HasField("ignore_label") else None

    def normalizer(self, batch: int, counted: np.ndarray) -> int:
        """What `loss_param` divides the sum by. `counted` tells, for each prediction, whether it is in the sum."""
        param, mode = self.layer_param.loss_param, self.default_normalization
        if param.HasField("normalization"):
            mode = param.normalization
        elif param.HasField("normalize"):
            mode = param.VALID if param.normalize else param.BATCH_SIZE
        return max({param.FULL: counted.size, param.VALID: int(counted.sum()), param.BATCH_SIZE: batch}.get(mode, 1), 1)


def _differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A sample a row."""
    rows = len(first), math.prod(first.shape[1:])
    return np.subtract(first.reshape(rows), second.reshape(rows), dtype=float)


@register_layer("EuclideanLoss")
class EuclideanLossLayer(LossLayer):
    """The sum of (a - b)², divided by twice the batch size."""

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        return np.square(_differences(bottom[0].data, bottom[1].data)).sum() / (2 * bottom[0].shape[0])

    def bottom_diffs(self, step: "Step") -> "Gradients":
        diff = _differences(step.x(0), step.x(1)) * (step.dy / step.shape[0])
        return [diff, -diff]

    def AllowForceBackward(self, bottom_index: int) -> bool:
        return True


@register_layer("ContrastiveLoss")
class ContrastiveLossLayer(LossLayer):
    """For pairs at a distance d: d² if the third bottom calls them similar, else max(margin - d, 0)². Half the mean.

    `legacy_version` has max(margin - d², 0) for the second.
    """

    bottoms = 3
    parameters = ("contrastive_loss_param",)

    def check_shapes(self, bottom: Blobs) -> None:
        super().check_shapes(bottom)
        if bottom[2].count != bottom[0].shape[0]:
            raise self.error(f"expected a label for each of {bottom[0].shape[0]} pairs, found {bottom[2].shape}")

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        param, similar = self.layer_param.contrastive_loss_param, np.trunc(bottom[2].data.reshape(-1))
        if np.isnan(similar).any():
            raise self.error("expected labels of 0 and 1, found a NaN")
        squared = np.square(_differences(bottom[0].data, bottom[1].data)).sum(axis=1)
        if param.legacy_version:
            apart = np.maximum(param.margin - squared, 0)
        else:
            apart = np.maximum(param.margin - np.sqrt(squared), 0) ** 2
        return np.where(similar, squared, apart).sum() / (2 * len(squared))

    def bottom_diffs(self, step: "Step") -> "Gradients":
        param, differences = self.layer_param.contrastive_loss_param, _differences(step.x(0), step.x(1))
        distance = np.linalg.norm(differences, axis=1, keepdims=True)
        if param.legacy_version:
            push = (distance**2 < param.margin).astype(np.float32)
        else:
            push = np.maximum(param.margin - distance, 0) / (distance + _LEAST_DISTANCE)
        diff = differences * np.where(np.trunc(step.x(2)).reshape(-1, 1), 1, -push) * (step.dy / step.shape[0])
        return [diff, -diff]

    def AllowForceBackward(self, bottom_index: int) -> bool:
        return bottom_index != 2


@register_layer("SigmoidCrossEntropyLoss")
class SigmoidCrossEntropyLossLayer(LossLayer):
    """The sum of -t log(p) - (1 - t) log(1 - p), for p = sigmoid(x) and targets t. By default, for each sample."""

    parameters = ("loss_param",)
    default_normalization = LossParameter.BATCH_SIZE

    def loss(self, bottom: Blobs, top: Blobs) -> float:
        x, targets = (blob.data.reshape(-1).astype(float) for blob in bottom)
        counted = self._counted(targets)
        terms = np.maximum(x, 0) - x * targets + np.log1p(np.exp(-np.abs(x)))
        return terms.sum(where=counted) / self.normalizer(bottom[0].shape[0], counted)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        targets = step.x(1).reshape(step.shape)
        counted = self._counted(targets)
        errors = np.where(counted, 1 / (1 + np.exp(-step.x())) - targets, 0)
        return [errors * (step.dy / self.normalizer(step.shape[0], counted))]

    def _counted(self, targets: np.ndarray) -> np.ndarray:
        return np.trunc(targets) != (np.nan if self.ignore_label is None else self.ignore_label)
