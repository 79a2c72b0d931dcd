"""What a layer's gradient may read: the diffs of its tops, and the values that its forward pass saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.layer import Blobs, Layer
from caffe_lite.support.shapes import Shape

Gradients = Sequence[np.ndarray | None]  # by bottom, in any shape of the right count; None where there is none


@dataclass
class Step:
    """One layer's part in a backward pass. Values are fetched on request, since a fused pass stores few of them."""

    layer: Layer
    top: Blobs
    wanted: Sequence[bool]
    bottom: Blobs
    forced: bool  # whether Caffe would give every parameter a gradient, whatever its lr_mult

    @property
    def shape(self) -> Shape:
        """The first bottom's."""
        return self.bottom[0].shape

    @property
    def dy(self) -> np.ndarray:
        return self.top[0].diff

    @property
    def is_in_place(self) -> bool:
        return self.bottom[0] is self.top[0]

    @property
    def workspace(self) -> Workspace | None:
        """Memory for kernels, if the layer's net has some to share."""
        return None

    def x(self, index: int = 0) -> np.ndarray:
        """A bottom's values before the layer ran."""
        if self.bottom[index] in self.top:
            raise self.layer.error("its gradient needs the values that it overwrote in place; use Net.backward")
        return self.bottom[index].data

    def y(self, index: int = 0) -> np.ndarray:
        """A top's values just after the layer ran."""
        return self.top[index].data

    def weights(self) -> list[np.ndarray]:
        return [blob.read() for blob in self.layer.blobs]

    def zeros(self) -> list[np.ndarray]:
        """One array for each bottom."""
        return [np.zeros(blob.shape, np.float32) for blob in self.bottom]

    def per_channel(self, values: np.ndarray) -> np.ndarray:
        """A vector, or one value, shaped to broadcast along axis 1 of the first bottom."""
        return np.reshape(values, (-1, *(1,) * (len(self.shape) - 2)))
