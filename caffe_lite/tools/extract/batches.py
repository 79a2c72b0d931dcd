"""Runs a net on batches of images, and cuts the chosen blobs into a row for each image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.shapes import Shape


class Batching(NamedTuple):
    size: int
    rows: dict[str, Shape]  # by blob: the shape of a blank image's row
    whole: frozenset[str]  # blobs whose first axis is not the batch: `size` is then 1, and a row is the whole blob

    @classmethod
    def find(cls, net: Net, blobs: Sequence[str], image_shape: Shape, size: int) -> "Batching":
        """Batches of the size asked for, if the net takes them and keeps their images apart."""
        blank = np.zeros(image_shape, np.float32)
        alone = {name: values.shape for name, values in _forward(net, blobs, [blank], 1).items()}
        try:
            paired = {name: values.shape for name, values in _forward(net, blobs, [blank], 2).items()}
        except CaffeError:  # the definition spells out a batch of 1
            return cls(1, alone, frozenset(blobs))
        whole = frozenset(n for n, shape in alone.items() if shape[:1] != (1,) or paired[n] != (2, *shape[1:]))
        rows = {name: shape if name in whole else shape[1:] for name, shape in alone.items()}
        return cls(1 if whole else size, rows, whole)

    def run(self, net: Net, images: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Views, with a row for each image along the first axis."""
        results = _forward(net, list(self.rows), images, self.size)
        return {name: blob[None] if name in self.whole else blob[: len(images)] for name, blob in results.items()}


def _forward(net: Net, blobs: Sequence[str], images: Sequence[np.ndarray], size: int) -> dict[str, np.ndarray]:
    source = net.blobs[net.inputs[0]]
    source.reshape(size, *images[0].shape)
    batch = source.data
    np.stack(images, out=batch[: len(images)])
    batch[len(images) :] = 0  # a short batch is filled up, so that one recording serves the whole job
    net.internals.forward(0, _last_writer(net, blobs), [net.internals.wiring.numbers[name] for name in blobs])
    return {name: net.blobs[name].data for name in blobs}


def _last_writer(net: Net, blobs: Sequence[str]) -> int:
    """Layers after this position cannot change the blobs, not even through shared memory, and need not run."""
    wanted = {net.blobs[name].storage for name in blobs}
    wiring = net.internals.wiring
    tops = ((position, top) for position, link in enumerate(wiring.links) for top in link.tops)
    return max(position for position, top in tops if wiring.blobs[top].storage in wanted)
