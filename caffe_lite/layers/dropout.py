"""Dropout."""

from typing import TYPE_CHECKING

import numpy as np

from caffe_lite.core import randomness
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.proto.caffe_pb2 import TRAIN

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step


@register_layer("Dropout")
class DropoutLayer(OpsLayer):
    """Random in TRAIN, or with `sample_weights_test`. Otherwise nothing, or a factor if `scale_train` is off."""

    parameters = ("dropout_param",)
    keeps_places = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.dropout_param
        self.kept, self.scale_train = 1 - param.dropout_ratio, param.scale_train
        self.is_random = self.phase == TRAIN or param.sample_weights_test
        if not 0 < self.kept <= 1:
            raise self.error(f"dropout_ratio must be at least 0 and below 1, found {param.dropout_ratio}")

    @property
    def touches_data(self) -> bool:
        return self.is_random

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        if self.is_random:
            survivors = randomness.generator().random(bottom[0].shape, np.float32) < self.kept
            self.mask = survivors * np.float32(1 / self.kept if self.scale_train else 1)
            top[0].data[...] = bottom[0].data * self.mask
        else:
            top[0].value = bottom[0].value if self.scale_train else bottom[0].value * self.kept

    def bottom_diffs(self, step: "Step") -> "Gradients":
        if not self.is_random:
            return super().bottom_diffs(step)
        if not hasattr(self, "mask") or self.mask.shape != step.shape:
            raise self.error(f"it has drawn no mask for the shape {step.shape}; run forward first")
        return [step.dy * self.mask]
