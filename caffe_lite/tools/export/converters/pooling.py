"""Pooling. Runtimes disagree about `ceil_mode`, so Caffe's rounding is written as padding at the end instead."""

import numpy as np

from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.layers.spp import SPPLayer
from caffe_lite.layers.upsample import UpsampleLayer
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.converters.geometry import repeat_pixels
from caffe_lite.tools.export.converters.operations import unpooled
from caffe_lite.tools.export.graph import Dims, Value, fixed, integers

_FLOAT = np.finfo(np.float32)


@converter.register
def _pooling(layer: PoolingLayer, site: Site) -> list[Value]:
    site.graph.has_jumps |= len(site.top) > 1
    return pool(layer, site.x, site.top[0], with_mask=len(site.top) > 1)


def pool(layer: PoolingLayer, x: Value, top: Dims, with_mask: bool = False) -> list[Value]:
    param = layer.param
    if param.pool == param.STOCHASTIC:  # each value weighted by itself
        squares, totals = (_Windows(layer, x.dims, top).average(y) for y in (x * x, x))
        return [squares / (totals + float(_FLOAT.tiny))]
    if param.global_pooling and not with_mask:
        return [x.op("GlobalMaxPool" if param.pool == param.MAX else "GlobalAveragePool")]
    windows = _Windows(layer, x.dims, top)
    return windows.maximum(x, with_mask) if param.pool == param.MAX else [windows.average(x)]


@converter.register
def _pyramid(layer: SPPLayer, site: Site) -> Value:
    (n, *sizes), levels = site.x.dims, []
    for pooling, top in layer.levels((1, *fixed(sizes))):
        (pooled,) = pool(pooling, site.x, top.shape)
        levels.append(pooled if layer.param.pyramid_height == 1 else pooled.reshape(n, top.count))
    return site.graph.op("Concat", *levels, axis=1)


class _Windows:
    """Sizes are arrays of height and width."""

    def __init__(self, layer: PoolingLayer, bottom: Dims, top: Dims) -> None:
        self.layer, self.size, wanted = layer, np.array(fixed(bottom[2:])), np.array(fixed(top[2:]))
        window = layer.window(*self.size.tolist())
        self.kernel, self.stride, self.before = map(np.array, (window.kernel, window.stride, window.pad))
        # A stride above the kernel can put the last window wholly outside the map, which ONNX does not allow.
        self.out = np.minimum(wanted, (self.size + self.before - 1) // self.stride + 1)
        self.outside = wanted - self.out
        self.reach = np.maximum((self.out - 1) * self.stride + self.kernel - self.size - self.before, 0)
        after = np.array(layer.after)
        as_given = (self.size + self.before + after - self.kernel) // self.stride + 1 == self.out
        self.settings = {
            "kernel_shape": self.kernel.tolist(),
            "strides": self.stride.tolist(),
            "pads": [*self.before.tolist(), *np.where(as_given, after, self.reach).tolist()],
        }

    def _completed(self, y: Value, value: float) -> Value:
        return y.pad((0, 0, 0, 0), (0, 0, *self.outside.tolist()), value)

    def maximum(self, x: Value, with_mask: bool) -> list[Value]:
        y, *flat = x.graph.node("MaxPool", [x], 1 + with_mask, **self.settings)
        masks = [indices.op("Mod", integers(self.size.prod())).to_float() for indices in flat]
        return [self._completed(y, float(_FLOAT.min)), *(self._completed(mask, -1) for mask in masks)]

    def average(self, x: Value) -> Value:
        """Caffe's divisor counts the padding, but not what rounding up adds beyond it."""
        after = np.array(self.layer.after)
        counts_padding = bool(self.layer.counts_padding and (self.before.any() or after.any()))
        y = x.op("AveragePool", count_include_pad=int(counts_padding), **self.settings)
        if counts_padding and (self.reach > after).any():
            rows, columns = (np.ones(size, np.float32) for size in self.out)
            rows[-1], columns[-1] = self.kernel / (self.kernel - np.maximum(self.reach - after, 0))
            y = y * np.outer(rows, columns)
        if not self.outside.any():
            return y
        # An empty window gives 0, or 0 / 0 if it starts just where the counted part ends.
        limits = self.size + self.before + after * counts_padding
        starts = (np.arange(size) * stride for size, stride in zip(self.out + self.outside, self.stride))
        undefined = np.logical_or.outer(*(start == limit for start, limit in zip(starts, limits)))
        return self._completed(y, 0) + np.where(undefined, np.nan, 0).astype(np.float32)


@converter.register
def _upsample(layer: UpsampleLayer, site: Site) -> Value:
    if len(site.bottom) == 1:
        return repeat_pixels(site.x, *layer.scales)
    return unpooled(site.top[0], *site.bottom)
