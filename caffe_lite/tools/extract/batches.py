"""Runs a net on batches of images, and cuts the chosen blobs into a row for each image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.plan.dependence import mixes_samples
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.query import Query


class Batching(NamedTuple):
    size: int
    rows: dict[str, Shape]  # by blob: the shape of a blank image's row
    whole: frozenset[str]  # blobs whose first axis is not the batch: `size` is then 1, and a row is the whole blob
    mixes: bool = False  # in a batch, an image's row might depend on the others: `size` is then 1 too

    @classmethod
    def find(cls, query: Query, image_shape: Shape, size: int) -> "Batching":
        """Batches of the size asked for, if the net takes them and keeps their images apart."""
        blank = np.zeros(image_shape, np.float32)
        alone = {name: values.shape for name, values in _infer(query, [blank], 1).items()}
        try:
            paired = {name: values.shape for name, values in _infer(query, [blank], 2).items()}
        except CaffeError:  # the definition spells out a batch of 1
            return cls(1, alone, frozenset(alone))
        whole = frozenset(n for n, shape in alone.items() if shape[:1] != (1,) or paired[n] != (2, *shape[1:]))
        rows = {name: shape if name in whole else shape[1:] for name, shape in alone.items()}
        if whole:
            return cls(1, rows, whole)
        mixes = _mixes_images(query, image_shape)
        return cls(1 if mixes else size, rows, whole, mixes)

    def run(self, query: Query, images: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """With a row for each image along the first axis."""
        results = _infer(query, images, self.size)
        return {name: blob[None] if name in self.whole else blob[: len(images)] for name, blob in results.items()}


def _infer(query: Query, images: Sequence[np.ndarray], size: int) -> dict[str, np.ndarray]:
    batch = np.zeros((size, *images[0].shape), np.float32)  # a short one is filled up, so that one recording serves
    np.stack(images, out=batch[: len(images)])
    return query({query.net.inputs[0]: batch})


def _mixes_images(query: Query, image_shape: Shape) -> bool:
    if query.has_host_layer_after_inputs():
        return True
    needed = set(query.positions)
    return any(
        mixes_samples([node for node in recording.nodes if node.layer in needed], recording.inputs, 2)
        for recording in query.rehearse({query.net.inputs[0]: (2, *image_shape)}).recordings
    )
