"""Layers whose nodes do not show how they follow a free height and width. At fixed sizes their nodes do the work."""

import numpy as np

from caffe_lite.layers.convolution import ConvolutionLayer
from caffe_lite.layers.interp import InterpLayer
from caffe_lite.layers.prior_box import PriorBoxLayer
from caffe_lite.layers.slice import CropLayer
from caffe_lite.tools.export.converters.sampling import interpolated
from caffe_lite.tools.export.graph import END, Wire, floats, integers
from caffe_lite.tools.export.whole_layers.base import LayerSite, whole_layer


def _has_fixed_planes(site: LayerSite) -> bool:
    return all(None not in x.dims[2:] for x in site.bottom)


def width_and_height(x: Wire) -> Wire:
    """Of a map, as floats."""
    return x.sizes(3, 2).to_float()


def cells_of(x: Wire) -> Wire:
    """(pixels, 1, 2): the column and the row of each pixel of a map, as floats."""
    width = x.sizes(3)
    numbers = (x.sizes(2) * width).counted()
    return numbers.op("Mod", width).unsqueeze(1).join((numbers / width).unsqueeze(1)).to_float().unsqueeze(1)


def convolved_as_same(layer: ConvolutionLayer, site: LayerSite) -> list[Wire] | None:
    """With `pad_mode: SAME` and a stride, the padding follows the size. Runtimes differ on ONNX's `auto_pad`."""
    if _has_fixed_planes(site) or not any(axis.same and axis.stride > 1 for axis in layer.spatial):
        return None
    strides, extents = integers(*(a.stride for a in layer.spatial)), integers(*(a.extent for a in layer.spatial))
    sizes, unpadded = site.x.sizes(*range(2, site.x.rank)), site.graph.constant(integers(0, 0))
    total = (extents - 1 - (sizes - integers(1)).op("Mod", strides)).op("Max", integers(0))
    before = total / integers(2)
    pads = unpadded.join(before, unpadded, total - before)
    settings = {"strides": strides.tolist(), "dilations": [a.dilation for a in layer.spatial], "group": layer.groups}
    weights = [value.array for value in layer.blob_values()]
    return [x.op("Pad", pads).op("Conv", *weights, **settings) for x in site.bottom]


@whole_layer.register
def _crop(layer: CropLayer, site: LayerSite) -> Wire | None:
    if _has_fixed_planes(site):
        return None
    x, reference = site.bottom
    axes = range(layer.layer_param.crop_param.axis % x.rank, x.rank)
    starts = integers(*layer.offsets(x.rank)[axes.start :])
    return x.op("Slice", starts, reference.sizes(*axes) + starts, integers(*axes))


@whole_layer.register
def _interp(layer: InterpLayer, site: LayerSite) -> Wire | None:
    if _has_fixed_planes(site):
        return None
    param, kept = layer.param, (-layer.param.pad_beg, layer.param.pad_end or END)
    x = site.x if kept == (0, END) else site.x.slice({2: kept, 3: kept})
    one, shrink, zoom = map(integers, (1, param.shrink_factor, param.zoom_factor))
    if len(site.bottom) > 1:
        plane = site.bottom[1].sizes(2, 3)
    elif layer.is_fixed:
        plane = site.graph.constant(integers(param.height, param.width))
    elif param.zoom_multiplies and param.shrink_factor == 1:
        plane = x.sizes(2, 3) * zoom
    else:
        plane = (x.sizes(2, 3) - one) / shrink * zoom + one
    return interpolated(x, x.sizes(0, 1).join(plane))


@whole_layer.register
def _prior_box(layer: PriorBoxLayer, site: LayerSite) -> Wire | None:
    if _has_fixed_planes(site):
        return None
    image = site.graph.constant(floats(layer.image)) if layer.image else width_and_height(site.bottom[1])
    step = floats(layer.step) if layer.step else image / width_and_height(site.x)
    centres = ((cells_of(site.x) + floats(layer.offsets)) * step).unsqueeze(1) + floats(layer.moves)[:, None]
    reach = floats(layer.sizes)[:, None] / np.float32(2)
    corners = ((centres - reach) / image).join((centres + reach) / image)
    if layer.clips:
        corners = corners.op("Clip", 0.0, 1.0)
    variances = site.graph.op("Expand", floats(list(layer.param.variance) or [0.1]), corners.op("Shape"))
    return corners.join(variances, axis=0).reshape(1, 2, None)
