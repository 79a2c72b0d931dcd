"""The nodes that read a map between its pixels, in regions, or beside another map."""

import itertools

import numpy as np

from caffe_lite.ops import nodes
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import Operand, Wire, fixed, integers


@convert.register
def _interpolate(work: nodes.Interpolate, at: Site) -> Wire:
    return interpolated(at.x, at.sizes.vector(at.shapes))


def interpolated(x: Wire, shape: Operand) -> Wire:
    absent = x.graph.absent
    return x.op("Resize", absent, absent, shape, mode="linear", coordinate_transformation_mode="align_corners")


@convert.register
def _sample(work: nodes.Sample, at: Site) -> Wire:
    at.graph.has_jumps = True
    x, rows, columns, *given = at.inputs
    channels, height, width = fixed(x.dims[1:])
    images = given[0].to_integer() if given else at.sizes.counting(at.each(lambda node: node.out.shape[0]))
    pixels = x.transpose(0, 2, 3, 1).reshape(None, channels)
    first = images.reshape(None, 1, 1) * integers(height * width)
    terms = [
        pixels.op("Gather", first + row * integers(width) + column) * (row_weight * column_weight).unsqueeze(3)
        for (row, row_weight), (column, column_weight) in itertools.product(
            _neighbours(rows, height, work.repeats_border), _neighbours(columns, width, work.repeats_border)
        )
    ]
    return sum(terms[1:], terms[0]).transpose(0, 3, 1, 2)


def _neighbours(places: Wire, size: int, repeats_border: bool) -> list[tuple[Wire, Wire]]:
    """The two pixels along an axis that each place reads, and their weights."""
    low, high = (0.0, size - 1.0) if repeats_border else (-1.0, float(size))
    places = places.op("IsNaN").op("Where", -2.0, places.op("Clip", low, high))
    found = []
    for pixel in places.op("Floor"), places.op("Floor") + 1.0:
        inside = pixel.op("Clip", 0.0, size - 1.0)
        found.append((inside.to_integer(), inside.op("Equal", pixel).to_float() * (1.0 - (places - pixel).op("Abs"))))
    return found


@convert.register
def _correlate(work: nodes.Correlate, at: Site) -> Wire:
    (a, b), ((height, width), _) = at.inputs, at.planes()
    margin = work.reach * work.step
    padded, sums = b.pad((0, 0, margin, margin), (0, 0, margin, margin)), []
    for row, column in itertools.product(range(0, 2 * margin + 1, work.step), repeat=2):
        moved = padded.slice({2: (row, row + height), 3: (column, column + width)})
        sums.append(((a - moved).op("Abs") if work.subtracts else a * moved).sum([1]))
    return at.graph.op("Concat", *sums, axis=1)


@convert.register
def _pool_regions(work: nodes.PoolRegions, at: Site) -> Wire:
    at.graph.has_jumps = True
    (x, regions), bins = at.inputs, at.node.out.shape[2:]
    if not work.is_sensitive:
        return x.op("MaxRoiPool", regions, pooled_shape=bins, spatial_scale=float(work.scale))
    # A bin's sum is a product of the map with masks of rows and of columns.
    size, _ = at.planes()
    rounded = regions.op("Sign") * (regions.op("Abs") + 0.5).op("Floor")  # ONNX's Round takes halves to even
    rows = _mask(rounded, 2, work.scale, bins[0], size[0])
    columns = _mask(rounded, 1, work.scale, bins[1], size[1])
    images = at.sizes.counting(at.each(lambda node: node.inputs[0].shape[0]))
    chosen = regions.slice({1: (0, 1)}).to_integer().op("Equal", images).to_float()
    maps = x.reshape(x.dims[0], at.node.out.shape[1], *bins, *size)
    by_row = at.graph.op("Einsum", chosen, rows, equation="rn,rih->rnih")
    across = at.graph.op("Einsum", by_row, maps, equation="rnih,ncijhw->rcijw")
    totals = at.graph.op("Einsum", across, columns, equation="rcijw,rjw->rcij")
    areas = rows.sum([2]) * columns.sum([2]).transpose(0, 2, 1)
    return totals / areas.op("Max", 1.0).unsqueeze(1)


def _mask(regions: Wire, column: int, scale: float, bins: int, size: int) -> Wire:
    """Along one axis: for each region and bin, 1 where a pixel is inside."""
    near, far = (regions.op("Gather", integers(each), axis=1).unsqueeze(2) for each in (column, column + 2))
    start = near * scale
    step = ((far + 1) * scale - start).op("Max", 0.1) / bins
    numbers, pixels = np.arange(bins, dtype=np.float32)[:, None], np.arange(size, dtype=np.float32)
    first, stop = (step * numbers + start).op("Floor"), (step * (numbers + 1) + start).op("Ceil")
    return first.op("LessOrEqual", pixels).op("And", stop.op("Greater", pixels)).to_float()
