"""FlowNet's DataAugmentation, as deployed nets use it: without its random transforms, which the schema lacks."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.ops.sampling import linear_taps
from caffe_lite.support.shapes import Shape

_LAST_PLACE = 1.05  # a crop reads no further than this from the size


@register_layer("DataAugmentation")
class DataAugmentationLayer(OpsLayer):
    """Crops the centre if asked, and subtracts a mean: of each channel, or with `mean_per_pixel` of each value.

    With `recompute_mean` the blobs are a count of batches, their mean, and its mean for each channel. Until the count
    reaches `recompute_mean` the present batch joins in, though a pass does not change the blobs.
    """

    origin = "FlowNet, OpenCV"
    parameters = ("augmentation_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.augmentation_param
        self.require_axes(bottom[0], 4)
        self.channels = bottom[0].channels
        self.crops = param.HasField("crop_height") and param.HasField("crop_width")
        means = [(1, self.channels, *self._size(bottom[0].shape)), (1, self.channels, 1, 1)]
        self.declare_parameters(*((shape, None) for shape in [(1, 1, 1, 1), *(means if param.recompute_mean else [])]))

    def _size(self, shape: Shape) -> Shape:
        return (self.param.crop_height, self.param.crop_width) if self.crops else shape[2:]

    def needs_stored_weights(self) -> bool:
        return bool(self.param.recompute_mean)

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        """The stored mean has the size that the net was trained at."""
        if not self.param.recompute_mean:
            return list(stored)
        is_whole = len(stored) == 3 and len(stored[1]) == 4 and stored[1][:2] == (1, self.channels)
        if is_whole and (math.prod(stored[0]), math.prod(stored[2])) == (1, self.channels):
            return list(stored)
        return super().shapes_to_load(stored)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        self.require_channels(bottom[0], self.channels)
        shape, size = bottom[0].shape, self._size(bottom[0].shape)
        if not all(0 < kept <= whole for kept, whole in zip(size, shape[2:])):
            raise self.error(f"a crop of {size} does not fit the shape {shape}")
        top[0].reshape(*shape[:2], *size)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.param
        if self.crops:
            for axis in 2, 3:
                whole, kept = x.shape[axis], top[0].shape[axis]
                places = np.minimum(np.arange(kept) + (whole - kept) / 2, whole - _LAST_PLACE)
                x = ops.resample(x, axis, linear_taps(places, whole))
        if param.recompute_mean:
            x = x - self.mean_for(x)
        elif len(param.mean) == self.channels == 3 and not param.mean_per_pixel:
            x = x - ops.per_channel(np.array(param.mean), x)
        top[0].value = x

    def mean_for(self, x: Value) -> Value:
        count, of_pixels, of_channels = (value.array for value in self.blob_values())
        if not self.param.mean_per_pixel:
            stored = of_channels.reshape(1, -1, 1, 1)
        else:
            stored = of_pixels if of_pixels.shape[1:] == x.shape[1:] else of_pixels.mean((2, 3), keepdims=True)
        seen = count.item()
        if not 0 <= seen < self.param.recompute_mean:
            return ops.constant(stored)
        return (self.batch_mean(x) + stored * seen) * (1 / (seen + 1))

    def batch_mean(self, x: Value) -> Value:
        return ops.mean(x, [0] if self.param.mean_per_pixel else [0, 2, 3])
