"""Pooling of regions."""

import numpy as np

from caffe_lite.layers.roi_align import ROIAlignLayer
from caffe_lite.layers.roi_pooling import PSROIPoolingLayer, ROIPoolingLayer
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.converters.operations import by_operations
from caffe_lite.tools.export.graph import Value, fixed, integers


def _regions(site: Site, scale: float) -> Value:
    """Rows of image, x1, y1, x2, y2."""
    height, width = fixed(site.x.dims[2:])

    def boxes(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        corners = np.sort(rng.random((int(np.prod(shape)) // 5, 2, 2)), axis=1) * (width, height) / scale
        return np.pad(corners.reshape(-1, 4), [(0, 0), (1, 0)]).reshape(shape)

    site.graph.has_jumps = True
    return site.bottom[1].sample_with(boxes).reshape(site.top[0][0], 5)


@converter.register
def _roi_pooling(layer: ROIPoolingLayer, site: Site) -> Value:
    regions = _regions(site, layer.scale)
    if ratio := layer.layer_param.roi_pooling_param.pad_ratio:
        image, near, far = (regions.slice({1: ends}) for ends in ((0, 1), (1, 3), (3, 5)))
        margin = (far - near + 1.0) * ratio
        regions = image.op("Concat", near - margin, far + margin, axis=1)
    return site.x.op("MaxRoiPool", regions, pooled_shape=layer.bins, spatial_scale=layer.scale)


@converter.register
def _roi_align(layer: ROIAlignLayer, site: Site) -> list[Value]:
    return by_operations(layer, site._replace(bottom=[site.x, _regions(site, layer.scale)]))


@converter.register
def _psroi_pooling(layer: PSROIPoolingLayer, site: Site) -> Value:
    """A bin's sum is a product of the map with masks of rows and of columns."""
    regions, side = _regions(site, layer.scale), layer.side
    height, width = fixed(site.x.dims[2:])
    rounded = regions.op("Sign") * (regions.op("Abs") + 0.5).op("Floor")  # ONNX's Round takes halves to even

    def mask(column: int, size: int) -> Value:
        """For each region and bin, 1 where a pixel is inside."""
        start, end = (rounded.op("Gather", integers(c), axis=1).unsqueeze(2) for c in (column, column + 2))
        start = start * layer.scale
        step = ((end + 1) * layer.scale - start).op("Max", 0.1) / side
        bins, pixels = np.arange(side, dtype=np.float32)[:, None], np.arange(size, dtype=np.float32)
        first, stop = (step * bins + start).op("Floor"), (step * (bins + 1) + start).op("Ceil")
        return first.op("LessOrEqual", pixels).op("And", stop.op("Greater", pixels)).to_float()

    rows, columns = mask(2, height), mask(1, width)
    images = (site.x.op("Shape").op("Gather", np.array(0, np.int64)), np.array([0, 1], np.float32))
    chosen = regions.op("Gather", np.array(0, np.int64), axis=1).to_integer().op("OneHot", *images)
    maps = site.x.reshape(site.x.dims[0], layer.outputs, side, side, height, width)
    by_row = site.graph.op("Einsum", chosen, rows, equation="rn,rih->rnih")
    across = site.graph.op("Einsum", by_row, maps, equation="rnih,ncijhw->rcijw")
    totals = site.graph.op("Einsum", across, columns, equation="rcijw,rjw->rcij")
    areas = rows.sum([2]) * columns.sum([2]).transpose(0, 2, 1)
    return totals / areas.op("Max", 1.0).unsqueeze(1)
