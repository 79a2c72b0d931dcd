"""Layers that move, cut, join and resample values."""

from itertools import pairwise

import numpy as np

from caffe_lite.layers.concat import ConcatLayer
from caffe_lite.layers.crop_center import CropCenterLayer
from caffe_lite.layers.interp import InterpLayer
from caffe_lite.layers.lookup import BatchReindexLayer
from caffe_lite.layers.permute import PermuteLayer, ReverseLayer
from caffe_lite.layers.resize_nearest import ResizeNearestLayer
from caffe_lite.layers.shuffle import ShuffleLayer
from caffe_lite.layers.slice import CropLayer, SliceLayer
from caffe_lite.layers.tile import TileLayer
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.graph import END, Value, fixed, integers


@converter.register
def _concat(layer: ConcatLayer, site: Site) -> Value:
    return site.graph.op("Concat", *site.bottom, axis=layer.axis % site.x.rank)


@converter.register
def _slice(layer: SliceLayer, site: Site) -> list[Value]:
    axis = layer.axis % site.x.rank
    if not layer.points:
        return site.graph.node("Split", [site.x], len(site.top), axis=axis)
    return [site.x.slice({axis: ends}) for ends in pairwise([0, *layer.points, END])]


@converter.register
def _crop(layer: CropLayer, site: Site) -> Value:
    x, offsets, dims = site.x, layer.offsets(site.x.rank), site.top[0]
    for axis in range(layer.layer_param.crop_param.axis % x.rank, x.rank):
        start, size = integers(offsets[axis]), dims[axis]
        if size is None:  # it follows the batch, though perhaps not as the first bottom's does
            length = site.bottom[1].op("Shape", start=axis, end=axis + 1)
            x = x.op("Slice", start, length + start, integers(axis))
        elif size != site.x.dims[axis]:
            x = x.slice({axis: (offsets[axis], offsets[axis] + size)})
    return x


@converter.register
def _crop_center(layer: CropCenterLayer, site: Site) -> Value:
    margins = layer.layer_param.crop_center_param.crop_size
    return site.x.slice({axis: (margin, -margin) for axis, margin in enumerate(margins) if margin})


@converter.register
def _permute(layer: PermuteLayer, site: Site) -> Value:
    return site.x.transpose(*layer.order(site.x.rank))


@converter.register
def _reverse(layer: ReverseLayer, site: Site) -> Value:
    return site.x.op("Slice", *map(integers, (-1, -END, layer.layer_param.reverse_param.axis, -1)))


@converter.register
def _tile(layer: TileLayer, site: Site) -> Value:
    param, rank = layer.layer_param.tile_param, site.x.rank
    return site.x.op("Tile", integers(*(param.tiles if axis == param.axis % rank else 1 for axis in range(rank))))


@converter.register
def _batch_reindex(layer: BatchReindexLayer, site: Site) -> Value:
    return site.x.op("Gather", site.bottom[1].below(site.x.dims[0]).to_integer())


@converter.register
def _shuffle(layer: ShuffleLayer, site: Site) -> Value:
    view, order, _ = layer.split((1, *fixed(site.x.dims[1:])))
    return site.x.reshape(site.x.dims[0], *view[1:]).transpose(*order).reshape(*site.top[0])


def repeat_pixels(x: Value, rows: float, columns: float) -> Value:
    scales = np.array([1, 1, rows, columns], np.float32)
    return _resize(x, scales, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def _resize(x: Value, *scales_and_sizes: Value | np.ndarray, **settings: str) -> Value:
    return x.op("Resize", x.graph.absent, *scales_and_sizes, **settings)


@converter.register
def _resize_nearest(layer: ResizeNearestLayer, site: Site) -> Value:
    if all(scale.is_integer() for scale in layer.scales):
        return repeat_pixels(site.x, *layer.scales)
    x = site.x  # other scales round differently from runtime to runtime, so the pixels are listed
    for axis, size, out_size in zip((2, 3), fixed(x.dims[2:]), fixed(site.top[0][2:])):
        x = x.op("Gather", layer.sources(axis, size, out_size).astype(np.int64), axis=axis)
    return x


@converter.register
def _interp(layer: InterpLayer, site: Site) -> Value:
    start, stop = -layer.param.pad_beg, layer.param.pad_end or END
    x = site.x.slice({2: (start, stop), 3: (start, stop)} if (start, stop) != (0, END) else {})
    sizes = site.graph.op("Concat", x.op("Shape", end=2), integers(*fixed(site.top[0][2:])), axis=0)
    return _resize(x, site.graph.absent, sizes, mode="linear", coordinate_transformation_mode="align_corners")
