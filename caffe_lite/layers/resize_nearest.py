"""Resizing by the nearest pixel."""

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.limits import MAX_BLOB_COUNT
from caffe_lite.support.shapes import with_size


def scaled_size(size: int, scale: float) -> int:
    """Rounded down, in float32. The scale is finite."""
    exact = size * scale
    return int(exact if exact > MAX_BLOB_COUNT else np.float32(exact))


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
        sizes = list(map(scaled_size, bottom[0].shape[2:], self.scales))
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


@register_layer("ResizeNearestNeighbor")
class ResizeNearestNeighborLayer(OpsLayer):
    """TensorFlow's: pixel o comes from o * in / out, rounded down, unless a flag moves that."""

    origin = "Synopsys"
    parameters = ("resize_nearest_neighbor_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.resize_nearest_neighbor_param
        self.require_positive(scale_height=param.scale_height, scale_width=param.scale_width)
        if param.align_corners + param.half_pixel_centers + param.half_pixel_onnx > 1:
            raise self.error("give at most one of align_corners, half_pixel_centers and half_pixel_onnx")
        if param.data_format not in ("NHWC", "NCHW"):
            raise self.error(f'expected the data_format "NCHW" or "NHWC", found {param.data_format!r}')
        self.axes = param.data_format.index("H"), param.data_format.index("W")

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        param, shape = self.param, bottom[0].shape
        rows, columns = (shape[axis] for axis in self.axes)
        height = param.output_height if param.HasField("output_height") else scaled_size(rows, param.scale_height)
        width = param.output_width if param.HasField("output_width") else scaled_size(columns, param.scale_width)
        self.require_positive(height=rows, width=columns, output_height=height, output_width=width)
        top[0].reshape(with_size(with_size(shape, self.axes[0], height), self.axes[1], width))

    def sources(self, size: int, out_size: int) -> np.ndarray:
        param, outputs = self.param, np.arange(out_size, dtype=np.float32)
        aligns = param.align_corners and out_size > 1
        step = np.float32(size - aligns) / np.float32(out_size - aligns)
        if param.half_pixel_centers or param.half_pixel_onnx:
            places = (outputs + 0.5) * step - 0.5 * param.half_pixel_onnx
        else:
            places = outputs * step + 0.5 * param.align_corners
        return np.floor(places).clip(0, size - 1)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        for axis in self.axes[::-1]:
            x = ops.take(x, axis, ops.constant(self.sources(x.shape[axis], top[0].shape[axis])))
        top[0].value = x
