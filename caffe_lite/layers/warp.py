"""Layers that read a map at places that another blob gives."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value


def if_inside(position: Value, size: int, then: Value | float, otherwise: float) -> Value:
    return ops.where(position >= 0, ops.where(position < size, then, otherwise), otherwise)


def sample_inside(x: Value, rows: Value, columns: Value) -> Value:
    """A point before the first pixel, or a whole pixel beyond the last, gives 0. Nearer ones take the border."""
    rows = if_inside(rows, x.shape[2], rows, math.nan)
    columns = if_inside(columns, x.shape[3], columns, math.nan)
    return ops.sample(x, rows, columns, repeats_border=True)


def _plane(pairs: Value, channel: int) -> Value:
    n, _, height, width = pairs.shape
    return pairs.narrow(1, channel, 1).reshape((n, height, width))


@register_layer("Warp")
class WarpLayer(OpsLayer):
    """The second bottom holds the x and y that each pixel is read from. Outside the map lie zeros."""

    bottoms = 2
    origin = "LiteFlowNet"

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        n, _, height, width = bottom[0].shape
        if bottom[1].shape != (n, 2, height, width):
            raise self.error(f"expected a second bottom of shape {(n, 2, height, width)}, found {bottom[1].shape}")
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, places = (blob.value for blob in bottom)
        top[0].value = ops.sample(x, _plane(places, 1), _plane(places, 0))


@register_layer("FlowWarp")
class FlowWarpLayer(WarpLayer, OpsLayer):
    """The second bottom holds how far in x and y from itself each pixel is read. Outside lies `fill_value`."""

    origin = "FlowNet, OpenCV"
    parameters = ("flow_warp_param",)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, flow = (blob.value for blob in bottom)
        height, width = x.shape[2:]
        rows = _plane(flow, 1) + np.arange(height)[:, None]
        columns = _plane(flow, 0) + np.arange(width)
        warped = sample_inside(x, rows, columns)
        param = self.layer_param.flow_warp_param
        if param.fill_value == param.NOT_A_NUMBER:
            warped = warped + (if_inside(rows, height, 0, math.nan) + if_inside(columns, width, 0, math.nan)).unsqueeze(
                1
            )
        top[0].value = warped


@register_layer("Grid")
class GridLayer(OpsLayer):
    """Each pixel's own x and y, which a flow is added to for Warp."""

    origin = "LiteFlowNet"

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        top[0].reshape(bottom[0].num, 2, bottom[0].height, bottom[0].width)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        shape = top[0].shape
        top[0].value = ops.constant(np.broadcast_to(np.indices(shape[2:])[::-1], shape))


@register_layer("SpatialTransformer")
class SpatialTransformerLayer(OpsLayer):
    """Reads the map through an affine transform of (row, column, 1), which run from -1 up to 1 in both maps.

    The second bottom holds those of the six numbers that `st_param` does not fix.
    """

    bottoms = 2
    origin = "SpatialTransformerLayer"
    parameters = ("st_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.st_param
        if (param.transform_type, param.sampler_type) != ("affine", "bilinear"):
            raise self.error('transform_type must be "affine", and sampler_type "bilinear"')
        self.require_axes(bottom[0], 4)
        self.height = param.output_H if param.HasField("output_H") else bottom[0].height
        self.width = param.output_W if param.HasField("output_W") else bottom[0].width
        self.require_positive(output_H=self.height, output_W=self.width)
        names = [f"theta_{row}_{column}" for row in (1, 2) for column in (1, 2, 3)]
        self.fixed = [getattr(param, name) if param.HasField(name) else None for name in names]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        self.require_axes(bottom[1], 1, MANY)
        expected = bottom[0].num, self.fixed.count(None)
        if (bottom[1].shape[0], math.prod(bottom[1].shape[1:])) != expected:
            raise self.error(f"expected transforms of shape {expected}, found {bottom[1].shape}")
        top[0].reshape(*bottom[0].shape[:2], self.height, self.width)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, free = bottom[0].value, self.fixed.count(None)
        n, _, height, width = x.shape
        given = bottom[1].value.reshape((n, free, 1))
        learned = (given.narrow(1, index, 1) for index in range(free))
        theta = [next(learned) if value is None else ops.full((n, 1, 1), value) for value in self.fixed]
        down = (np.arange(self.height) / self.height * 2 - 1)[:, None]
        across = np.arange(self.width) / self.width * 2 - 1
        rows = (theta[0] * down + theta[1] * across + theta[2] + 1) * (height / 2)
        columns = (theta[3] * down + theta[4] * across + theta[5] + 1) * (width / 2)
        top[0].value = ops.sample(x, rows, columns)
