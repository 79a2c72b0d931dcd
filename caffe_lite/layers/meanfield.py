"""CRF-as-RNN's last layer: mean-field inference in a fully connected conditional random field."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers import lattice
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.shapes import Shape

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step

_SPATIAL_ARRAYS = len(lattice.Sparse._fields) * lattice.step_count(2)
_MOST_ITERATIONS = 1000
_TINY = 1e-20


def _filtered(x: Value, arrays: Sequence[Value]) -> Value:
    for first in range(0, len(arrays), 3):
        x = ops.sparse_product(x, *arrays[first : first + 3])
    return x


class MeanfieldIterations(OpsLayer):
    """The part that runs on either side. After the layer's own three bottoms come the arrays of its two lattices."""

    iterations: int

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        n, classes, height, width = top[0].shape
        pixels = n * height * width
        unary, scores = (blob.value.permute(0, 2, 3, 1).reshape((pixels, classes)) for blob in bottom[:2])
        arrays = [blob.value for blob in bottom[3:]]
        filters = arrays[:_SPATIAL_ARRAYS], arrays[_SPATIAL_ARRAYS:]
        totals = [_filtered(ops.full((pixels, 1), 1), steps) + _TINY for steps in filters]
        spatial, bilateral, compatibility = (value.array.reshape(classes, classes) for value in self.blob_values()[:3])
        mixers = [ops.constant(compatibility @ weights) for weights in (spatial, bilateral)]
        for _ in range(self.iterations):
            beliefs = ops.softmax(scores, 1)
            scores = unary
            for steps, total, mixer in zip(filters, totals, mixers):
                scores = scores - ops.product(_filtered(beliefs, steps) / total, mixer)
        top[0].value = scores.reshape((n, height, width, classes)).permute(0, 3, 1, 2)


@register_layer("MultiStageMeanfield")
class MultiStageMeanfieldLayer(MeanfieldIterations):
    """The bottoms are the classes' scores, the scores to start from, and the image.

    Each iteration blurs the classes' probabilities by distance alone, and by distance and colour. The blobs weigh the
    two results, and say how classes get on with each other. The lattices follow the image, so the host makes them.
    """

    bottoms = 3
    origin = "CRF-as-RNN"
    parameters = ("multi_stage_meanfield_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.multi_stage_meanfield_param
        self.require_axes(bottom[0], 4)
        self.require_positive(theta_alpha=param.theta_alpha, theta_beta=param.theta_beta, theta_gamma=param.theta_gamma)
        self.classes = bottom[0].channels
        self.iterations = param.num_iterations
        if not 0 < self.iterations <= _MOST_ITERATIONS:
            raise self.error(f"expected 1 to {_MOST_ITERATIONS:,} iterations, found {self.iterations:,}")
        diagonals = [
            self._diagonal(param.spatial_filter_weights_str, param.spatial_filter_weight),
            self._diagonal(param.bilateral_filter_weights_str, param.bilateral_filter_weight),
            [-1.0] * self.classes,
        ]
        is_new = not self.blobs
        self.declare_parameters(*[((1, 1, self.classes, self.classes), None)] * 3)
        for blob, diagonal in zip(self.blobs if is_new else (), diagonals):
            blob.data[0, 0] = np.diag(diagonal)

    def _diagonal(self, listed: str, for_all: float) -> list[float]:
        try:
            weights = list(map(float, listed.split())) or [for_all] * self.classes
        except ValueError:
            weights = []
        if len(weights) != self.classes:
            raise self.error(f"expected a filter weight for each of {self.classes} classes, found {listed!r}")
        return weights

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        """Later releases add four blobs, for potentials that the schema does not have."""
        return [*super().shapes_to_load(stored)[:3], *(stored[3:] if len(stored) == 7 else ())]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        self.require_channels(bottom[0], self.classes)
        n, _, height, width = shape = bottom[0].shape
        expected, found = [shape, (n, 3, height, width)], [blob.shape for blob in bottom[1:3]]
        if found != expected or not bottom[0].count:
            raise self.error(f"beside scores of shape {shape}, expected bottoms of shapes {expected}; found {found}")
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        super().Forward_cpu([*bottom, *self._lattices(bottom[2])], top)

    def bottom_diffs(self, step: "Step") -> "Gradients":
        """As in CRF-as-RNN, the image gets none."""
        from caffe_lite.gradients.step import Step

        bottom = [*(_blob(step.x(index)) for index in range(3)), *self._lattices(step.bottom[2])]
        return super().bottom_diffs(Step(self, step.top, step.wanted, bottom, step.forced))

    def _lattices(self, image: Blob) -> list[Blob]:
        param, (n, _, height, width) = self.param, image.shape
        places = np.broadcast_to(np.indices((height, width))[::-1].reshape(2, -1).T, (n, height * width, 2))
        colours = image.data.reshape(n, 3, -1).transpose(0, 2, 1)
        by_place = lattice.filter_steps(places / param.theta_gamma)
        by_colour = lattice.filter_steps(np.concatenate([places / param.theta_alpha, colours / param.theta_beta], 2))
        return [_blob(array) for step in (*by_place, *by_colour) for array in step]


def _blob(values: np.ndarray) -> Blob:
    blob = Blob(values.shape)
    blob.data[...] = values
    return blob
