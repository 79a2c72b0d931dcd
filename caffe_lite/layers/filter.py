"""Drops samples from a batch."""

from typing import TYPE_CHECKING

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import DifferentiableLayer

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step


@register_layer("Filter")
class FilterLayer(DifferentiableLayer):
    """Keeps the samples of each bottom for which the last bottom is not 0. The tops' size depends on those values."""

    bottoms, tops = (2, MANY), (1, MANY)
    selected: np.ndarray | None = None  # the positions of the samples kept

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        if len(top) != len(bottom) - 1:
            raise self.error(f"expected a top for each of {len(bottom) - 1} bottoms to filter, found {len(top)}")
        self.refuse_in_place(bottom, top)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        *sources, selector = bottom
        self.require_axes(selector, 1, MANY)
        samples = selector.shape[0]
        if selector.count != samples or any(blob.shape[:1] != (samples,) for blob in sources):
            raise self.error(
                f"expected one value in the last bottom for each sample of the others, "
                f"found the shapes {[blob.shape for blob in bottom]}"
            )
        if self.selected is None:  # while the net is built there are no values yet, so leave room for all
            self.selected = np.empty(0, np.intp)
        else:
            self.selected = np.flatnonzero(selector.data)
            samples = len(self.selected)
        for source, blob in zip(sources, top):
            blob.reshape(samples, *source.shape[1:])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for source, blob in zip(bottom, top):
            blob.data[...] = source.data[self.selected]

    def bottom_diffs(self, step: "Step") -> "Gradients":
        diffs = [np.zeros(blob.shape, np.float32) for blob in step.bottom]
        for diff, blob in zip(diffs, step.top):
            diff[self.selected] = blob.diff
        return diffs
