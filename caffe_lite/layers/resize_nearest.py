"""Resizing by the nearest pixel."""

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.limits import MAX_BLOB_COUNT


def repeat_pixels(x: Value, rows: int, columns: int) -> Value:
    n, channels, height, width = x.shape
    return ops.copy(x.repeated(3, rows).repeated(5, columns), (n, channels, height * rows, width * columns))


@register_layer("ResizeNearest")
class ResizeNearestLayer(OpsLayer):
    """out = int(in * scale), and pixel o comes from min(int(o / scale), in - 1), both in float32."""

    origin = "caffe_lite"
    parameters = ("resize_nearest_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.resize_nearest_param
        self.require_positive(height_scale=param.height_scale, width_scale=param.width_scale)
        self.scales = param.height_scale, param.width_scale

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        exact = [size * scale for size, scale in zip(bottom[0].shape[2:], self.scales)]
        sizes = [int(size if size > MAX_BLOB_COUNT else np.float32(size)) for size in exact]
        if min(sizes) < 1:
            raise self.error(f"the scales {self.scales} leave no output for the shape {bottom[0].shape}")
        top[0].reshape(*bottom[0].shape[:2], *sizes)

    def sources(self, axis: int, size: int, out_size: int) -> np.ndarray:
        """The input row (axis 2) or column (axis 3) of each output."""
        return np.minimum(
            (np.arange(out_size, dtype=np.float32) / np.float32(self.scales[axis - 2])).astype(int), size - 1
        )

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, shape = bottom[0].value, top[0].shape
        rows, columns = map(int, self.scales)
        if (rows, columns) == self.scales and shape[2:] == (x.shape[2] * rows, x.shape[3] * columns):
            top[0].value = repeat_pixels(x, rows, columns)
            return
        for axis in 3, 2:
            x = ops.take(x, axis, ops.constant(self.sources(axis, x.shape[axis], shape[axis])))
        top[0].value = x
