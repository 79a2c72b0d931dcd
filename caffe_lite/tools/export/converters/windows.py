"""Products, and the nodes that slide a window. Padding is spelled out, so that no runtime's own rounding matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops import Window, nodes
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import Wire, count, integers

_LOWEST = float(np.finfo(np.float32).min)


class Slide(NamedTuple):
    """A window along one axis, from the larger map to the smaller."""

    kernel: int
    stride: int
    before: int
    dilation: int
    size: int
    outputs: int

    @property
    def overhang(self) -> int:
        """How far the last window reaches beyond the map."""
        return (self.outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - self.before - self.size

    @property
    def after(self) -> int:
        """Padding that gives so many outputs: as much as before, if that does. Below 0, it cuts the map."""
        enough = range(self.overhang, self.overhang + self.stride)
        return self.before if self.before in enough else min(max(enough[0], 0), enough[-1])


def _slides(at: Site, is_transposed: bool = False) -> list[Slide]:
    window: Window = at.same(lambda node: node.work.window)
    sizes, out_sizes = at.planes()
    return list(map(Slide, *window, *((out_sizes, sizes) if is_transposed else (sizes, out_sizes))))


def _settings(slides: Sequence[Slide]) -> dict[str, list[int]]:
    return {
        "kernel_shape": [slide.kernel for slide in slides],
        "strides": [slide.stride for slide in slides],
        "pads": [slide.before for slide in slides] + [slide.after for slide in slides],
    }


def _padded(x: Wire, slides: Sequence[Slide], value: float = 0) -> tuple[Wire, list[Slide]]:
    """Just what the windows read, and the slides over that."""
    padded = x.pad([0, 0, *(slide.before for slide in slides)], [0, 0, *(slide.overhang for slide in slides)], value)
    return padded, [slide._replace(before=0, size=slide.before + slide.size + slide.overhang) for slide in slides]


def convolved(x: Wire, slides: Sequence[Slide], groups: int, kernel: np.ndarray, *bias: np.ndarray) -> Wire:
    if min(_settings(slides)["pads"]) < 0:
        x, slides = _padded(x, slides)
    return x.op("Conv", kernel, *bias, dilations=[s.dilation for s in slides], group=groups, **_settings(slides))


def deconvolved(x: Wire, slides: Sequence[Slide], groups: int, kernel: np.ndarray, *bias: np.ndarray) -> Wire:
    settings = _settings(slides) | {"dilations": [slide.dilation for slide in slides], "group": groups}
    before, overhangs = [slide.before for slide in slides], [slide.overhang for slide in slides]
    if min(before + overhangs) >= 0:
        return x.op("ConvTranspose", kernel, *bias, **settings | {"pads": before + overhangs})
    whole = x.op("ConvTranspose", kernel, **settings | {"pads": [0] * 2 * len(slides)})
    y = whole.pad([0, 0, *(-pad for pad in before)], [0, 0, *(-pad for pad in overhangs)])
    return y + bias[0].reshape(-1, *[1] * len(slides)) if bias else y


def _weights(work: nodes.Convolve | nodes.Deconvolve | nodes.Product, at: Site) -> list[np.ndarray]:
    """With the bias, if there is one."""
    at.same(lambda node: node.work.weights.shape)
    return [work.weights.array, *([] if work.epilogue.shift is None else [np.asarray(work.epilogue.shift)])]


@convert.register
def _convolve(work: nodes.Convolve, at: Site) -> Wire:
    groups = at.same(lambda node: node.inputs[0].shape[1]) // work.weights.shape[1]
    return convolved(at.x, _slides(at), groups, *_weights(work, at))


@convert.register
def _deconvolve(work: nodes.Deconvolve, at: Site) -> Wire:
    groups = at.node.out.shape[1] // work.weights.shape[1]
    return deconvolved(at.x, _slides(at, is_transposed=True), groups, *_weights(work, at))


@convert.register
def _product(work: nodes.Product, at: Site) -> Wire:
    return at.x.op("Gemm", *_weights(work, at), transB=1)


@convert.register
def _connect_locally(work: nodes.ConnectLocally, at: Site) -> Wire:
    """A product for each position, of its patch and its weights."""
    x, weights, bias = at.inputs
    positions, taps, inputs, outputs = at.node.inputs[1].shape
    x, (down, across) = _padded(x, _slides(at))
    window = work.window._replace(pad=(0, 0))
    for side, slide in (1, across), (0, down):
        x = x.op("Gather", window.taps(side, slide.outputs).astype(np.int64), axis=2 + side)
    patches = x.transpose(2, 4, 0, 3, 5, 1).reshape(positions, None, taps * inputs)
    y = patches @ weights.reshape(positions, taps * inputs, outputs) + bias.reshape(positions, 1, outputs)
    return at.sizes.reshaped(y.transpose(1, 2, 0), at.shapes)


def _touching(slides: Sequence[Slide]) -> list[Slide]:
    """With just the windows that start before the map's end. ONNX allows no others, and leaves none of those out."""

    def outputs(slide: Slide) -> int:
        fitting = (slide.before + slide.size - slide.kernel) // slide.stride + 1
        return min(max(slide.outputs, fitting), (slide.before + slide.size - 1) // slide.stride + 1)

    return [slide._replace(outputs=outputs(slide)) for slide in slides]


def _completed(y: Wire, made: Sequence[Slide], wanted: Sequence[Slide], value: float) -> Wire:
    return y.pad([0] * 4, [0, 0, *(ours.outputs - theirs.outputs for ours, theirs in zip(wanted, made))], value)


def _starts_on_the_map(slides: Sequence[Slide]) -> bool:
    return all(0 <= slide.before < slide.kernel for slide in slides)


@convert.register
def _pool(work: nodes.Pool, at: Site) -> Wire:
    x, wanted, outside = at.x, _slides(at), _LOWEST if work.kind == "max" else 0
    x, slides = (x, _touching(wanted)) if _starts_on_the_map(wanted) else _padded(x, wanted, outside)
    if work.kind == "max":
        return _completed(x.op("MaxPool", **_settings(slides)), slides, wanted, outside)
    # Caffe's divisor may count some of the padding, where ONNX's counts all or none.
    counts = list(map(_counts, wanted, at.same(lambda node: node.work.counted)))
    on_the_map = [_counts(slide, (0, slide.size)) for slide in slides]
    if all(map(np.array_equal, counts, on_the_map)):
        return x.op("AveragePool", **_settings(slides))
    y = _completed(x.op("AveragePool", count_include_pad=1, **_settings(slides)), slides, wanted, 0)
    with np.errstate(all="ignore"):  # a window that counts nothing gives 0 / 0, as in Caffe
        factors = np.outer(*(slide.kernel / own for slide, own in zip(slides, counts))).astype(np.float32)
    return y if (factors == 1).all() else y * factors


def _counts(slide: Slide, counted: tuple[int, int]) -> np.ndarray:
    starts = np.arange(slide.outputs) * slide.stride - slide.before
    return np.minimum(starts + slide.kernel, counted[1]) - np.maximum(starts, counted[0])


@convert.register
def _positions_of_maxima(work: nodes.PositionsOfMaxima, at: Site) -> Wire:
    at.graph.has_jumps = True
    wanted = _slides(at)
    if not _starts_on_the_map(wanted):
        raise CaffeError(f"ONNX finds no positions in windows that lie before the map, as with {work.window}")
    slides = _touching(wanted)
    _, in_the_batch = at.graph.node("MaxPool", [at.x], 2, **_settings(slides))
    positions = in_the_batch.op("Mod", integers(slides[0].size * slides[1].size)).to_float()
    return _completed(positions, slides, wanted, -1)


@convert.register
def _unpool(work: nodes.Unpool, at: Site) -> Wire:
    _, out_size = at.planes()
    x, mask = at.x, at.inputs[1].below(count(out_size))
    values, positions = (each.op("Reshape", integers(0, 0, -1)) for each in (x, mask))
    planes = at.graph.op("Expand", 0.0, at.sizes.vector([(*shape[:2], shape[2] * shape[3]) for shape in at.shapes]))
    return at.sizes.reshaped(planes.op("ScatterElements", positions.to_integer(), values, axis=2), at.shapes)


@convert.register
def _normalise(work: nodes.NormaliseAcrossChannels, at: Site) -> Wire:
    x, (reach, k, alpha, beta) = at.x, at.same(lambda node: node.work)
    side = 2 * reach + 1
    if min(alpha, beta) > 0:  # as ONNX Runtime requires
        return x.op("LRN", size=side, alpha=float(alpha * side), beta=float(beta), bias=float(k))
    planes = (x * x).op("Reshape", integers(0, 0, -1)).unsqueeze(1)
    means = planes.op("AveragePool", kernel_shape=[side, 1], pads=[reach, 0] * 2, count_include_pad=1)
    return x * (k + alpha * side * at.sizes.reshaped(means, at.shapes)).op("Pow", -beta)
