"""The nodes that pool a window."""

from collections.abc import Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops import nodes
from caffe_lite.ops.value import Node
from caffe_lite.ops.window import Pair
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.converters.windows import Slide, padded, settings_of, slides_of
from caffe_lite.tools.export.graph import NeedsFixedSizes, Wire


@convert.register
def _pool(work: nodes.Pool, at: Site) -> Wire:
    x, slides = at.x, slides_of(at)
    if work.kind == "average":
        return _average(at, slides)
    if not _starts_on_the_map(slides) or _touching(slides) != slides:
        x, slides = padded(x, slides, work.floor)
    return x.op("MaxPool", **settings_of(slides))


def _average(at: Site, slides: Sequence[Slide]) -> Wire:
    """Caffe's divisor may count some of the padding. That part becomes a Pad, and AveragePool counts none of the rest.

    `count_include_pad` would count all of it, and OpenCV 4 passes over that.
    """
    margins = at.same(_counted_margins)
    counts = [_counts(slide, (-near, slide.size + far)) for slide, (near, far) in zip(slides, margins)]
    added = [
        (max(min(near, slide.before), 0), max(min(far, slide.overhang), 0))
        for slide, (near, far) in zip(slides, margins)
    ]
    x = at.x.pad([0, 0, *(near for near, _ in added)], [0, 0, *(far for _, far in added)])
    wanted = [
        slide._replace(before=slide.before - near, size=near + slide.size + far)
        for slide, (near, far) in zip(slides, added)
    ]
    if not _starts_on_the_map(wanted):
        x, wanted = padded(x, wanted)
    made = _touching(wanted)
    y = _completed(x.op("AveragePool", **settings_of(made)), made, wanted, 0, at)
    divisors = [np.maximum(_counts(slide, (0, slide.size)), 1) for slide in wanted]
    if all(map(np.array_equal, counts, divisors)):
        return y
    at.planes()  # the factors are for one size
    with np.errstate(all="ignore"):  # a window that counts nothing gives 0 / 0, as in Caffe
        return y * np.outer(*map(np.divide, divisors, counts)).astype(np.float32)


def _counted_margins(node: Node) -> list[Pair]:
    """How far the divisor counts before the map and after it, along each axis."""
    return [(-start, stop - size) for (start, stop), size in zip(node.work.counted, node.inputs[0].shape[2:])]


def _counts(slide: Slide, counted: Pair) -> np.ndarray:
    starts = np.arange(slide.outputs) * slide.stride - slide.before
    return np.minimum(starts + slide.kernel, counted[1]) - np.maximum(starts, counted[0])


@convert.register
def _positions_of_maxima(work: nodes.PositionsOfMaxima, at: Site) -> Wire:
    at.graph.has_jumps = True
    wanted = slides_of(at)
    if not _starts_on_the_map(wanted):
        raise CaffeError(f"ONNX finds no positions in windows that lie before the map, as with {work.window}")
    made = _touching(wanted)
    _, in_the_batch = at.graph.node("MaxPool", [at.x], 2, **settings_of(made))
    pixels = at.sizes.integer(at.each(lambda node: node.inputs[0].shape[2] * node.inputs[0].shape[3]))
    return _completed(in_the_batch.op("Mod", pixels).to_float(), made, wanted, -1, at)


def _starts_on_the_map(slides: Sequence[Slide]) -> bool:
    return all(0 <= slide.before < slide.kernel for slide in slides)


def _touching(slides: Sequence[Slide]) -> list[Slide]:
    """With just the windows that start before the map's end. ONNX allows no others, and leaves none of those out."""

    def outputs(slide: Slide) -> int:
        fitting = (slide.before + slide.size - slide.kernel) // slide.stride + 1
        return min(max(slide.outputs, fitting), (slide.before + slide.size - 1) // slide.stride + 1)

    return [slide._replace(outputs=outputs(slide)) for slide in slides]


def _completed(y: Wire, made: Sequence[Slide], wanted: Sequence[Slide], value: float, at: Site) -> Wire:
    missing = [ours.outputs - theirs.outputs for ours, theirs in zip(wanted, made)]
    if any(missing) and None in at.x.dims[2:]:
        raise NeedsFixedSizes
    return y.pad([0] * 4, [0, 0, *missing], value)
