"""Products, and the nodes that slide a window. Padding is spelled out, so that no runtime's own rounding matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.ops import Window, nodes
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import NeedsFixedSizes, Wire, count, integers
from caffe_lite.tools.export.sizes import dims_of


class Slide(NamedTuple):
    """A window along one axis, from the larger map to the smaller."""

    kernel: int
    stride: int
    before: int
    dilation: int
    size: int
    outputs: int
    spread: int = 0  # how much less the overhang can be, if the map's size is free

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches beyond the map."""
        return (self.outputs - 1) * self.stride + self.extent - self.before - self.size

    @property
    def after(self) -> int:
        """Padding that gives so many outputs: as much as before, if that does. Below 0, it cuts the map."""
        enough = range(self.overhang, self.overhang + self.stride - self.spread)
        return self.before if self.before in enough else min(max(enough[0], 0), enough[-1])


def slides_of(at: Site, is_transposed: bool = False) -> list[Slide]:
    """Where a size is free, each is the one that reaches furthest. Its padding then serves all the others."""
    window: Window = at.same(lambda node: node.work.window)
    planes = at.each(lambda node: (node.inputs[0].shape[2:], node.out.shape[2:])[:: -1 if is_transposed else 1])
    slides = []
    for recorded in zip(*(map(Slide, *window, *sizes) for sizes in planes)):
        furthest = max(recorded, key=lambda slide: slide.overhang)
        spread = furthest.overhang - min(slide.overhang for slide in recorded)
        if spread >= (1 if is_transposed else furthest.stride):
            raise NeedsFixedSizes
        slides.append(furthest._replace(spread=spread))
    return slides


def settings_of(slides: Sequence[Slide]) -> dict[str, list[int]]:
    return {
        "kernel_shape": [slide.kernel for slide in slides],
        "strides": [slide.stride for slide in slides],
        "pads": [slide.before for slide in slides] + [slide.after for slide in slides],
    }


def padded(x: Wire, slides: Sequence[Slide], value: float = 0) -> tuple[Wire, list[Slide]]:
    """Just what the windows read, and the slides over that."""
    y = x.pad([0, 0, *(slide.before for slide in slides)], [0, 0, *(slide.overhang for slide in slides)], value)
    return y, [slide._replace(before=0, size=slide.before + slide.size + slide.overhang) for slide in slides]


def convolved(x: Wire, slides: Sequence[Slide], groups: int, kernel: np.ndarray, *bias: np.ndarray) -> Wire:
    is_tiny = groups > 1 and any(slide.size < slide.extent for slide in slides)  # OpenCV 4 pads those wrongly
    if is_tiny or min(settings_of(slides)["pads"]) < 0:
        x, slides = padded(x, slides)
    return x.op("Conv", kernel, *bias, dilations=[s.dilation for s in slides], group=groups, **settings_of(slides))


def deconvolved(x: Wire, slides: Sequence[Slide], groups: int, kernel: np.ndarray, *bias: np.ndarray) -> Wire:
    kernel = _with_holes(kernel, slides)
    settings = settings_of(slides) | {"kernel_shape": kernel.shape[2:], "group": groups}
    before, overhangs = [slide.before for slide in slides], [slide.overhang for slide in slides]
    if min(before + overhangs) >= 0:
        y = x.op("ConvTranspose", kernel, *bias, **settings | {"pads": before + overhangs})
        if groups > 1:
            x.graph.grouped_deconvolutions.add(y.name)
        return y
    whole = x.op("ConvTranspose", kernel, **settings | {"pads": [0] * 2 * len(slides)})
    y = whole.pad([0, 0, *(-pad for pad in before)], [0, 0, *(-pad for pad in overhangs)])
    return y + bias[0].reshape(-1, *[1] * len(slides)) if bias else y


def _with_holes(kernel: np.ndarray, slides: Sequence[Slide]) -> np.ndarray:
    """OpenCV 4 passes over the dilations of a ConvTranspose."""
    dilated = np.zeros((*kernel.shape[:2], *(slide.extent for slide in slides)), kernel.dtype)
    dilated[tuple(slice(None, None, step) for step in (1, 1, *(slide.dilation for slide in slides)))] = kernel
    return dilated


def _weights(work: nodes.Convolve | nodes.Deconvolve | nodes.Product, at: Site) -> list[np.ndarray]:
    """With the bias, if there is one."""
    at.same(lambda node: node.work.weights.shape)
    return [work.weights.array, *([] if work.epilogue.shift is None else [np.asarray(work.epilogue.shift)])]


@convert.register
def _convolve(work: nodes.Convolve, at: Site) -> Wire:
    groups = at.same(lambda node: node.inputs[0].shape[1]) // work.weights.shape[1]
    return convolved(at.x, slides_of(at), groups, *_weights(work, at))


@convert.register
def _deconvolve(work: nodes.Deconvolve, at: Site) -> Wire:
    groups = at.node.out.shape[1] // work.weights.shape[1]
    return deconvolved(at.x, slides_of(at, is_transposed=True), groups, *_weights(work, at))


@convert.register
def _product(work: nodes.Product, at: Site) -> Wire:
    return at.x.op("Gemm", *_weights(work, at), transB=1)


@convert.register
def _connect_locally(work: nodes.ConnectLocally, at: Site) -> Wire:
    """A product for each position, of its patch and its weights."""
    x, weights, bias = at.inputs
    positions, taps, inputs, outputs = at.node.inputs[1].shape
    x, (down, across) = padded(x, slides_of(at))
    window = work.window._replace(pad=(0, 0))
    for side, slide in (1, across), (0, down):
        x = x.op("Gather", window.taps(side, slide.outputs).astype(np.int64), axis=2 + side)
    patches = x.transpose(2, 4, 0, 3, 5, 1).reshape(positions, None, taps * inputs)
    y = patches @ weights.reshape(positions, taps * inputs, outputs) + bias.reshape(positions, 1, outputs)
    return at.sizes.reshaped(y.transpose(1, 2, 0), at.shapes)


@convert.register
def _unpool(work: nodes.Unpool, at: Site) -> Wire:
    x, mask = at.x, at.inputs[1].below(count(dims_of(at.shapes)[2:]))
    values, positions = (each.op("Reshape", integers(0, 0, -1)) for each in (x, mask))
    planes = at.graph.op("Expand", 0.0, at.sizes.vector([(*shape[:2], shape[2] * shape[3]) for shape in at.shapes]))
    return at.sizes.reshaped(planes.op("ScatterElements", positions.to_integer(), values, axis=2), at.shapes)


@convert.register
def _normalise(work: nodes.NormaliseAcrossChannels, at: Site) -> Wire:
    x, (reach, k, alpha, beta) = at.x, at.same(lambda node: node.work)
    side = 2 * reach + 1
    if min(alpha, beta) > 0:  # as ONNX Runtime requires
        return x.op("LRN", size=side, alpha=float(alpha * side), beta=float(beta), bias=float(k))
    planes = (x * x).op("Reshape", integers(0, 1, at.same(lambda node: node.out.shape[1]), -1))
    planes = planes.pad((0, 0, reach, 0), (0, 0, reach, 0))
    means = planes.op("AveragePool", kernel_shape=[side, 1])
    return x * (k + alpha * side * at.sizes.reshaped(means, at.shapes)).op("Pow", -beta)
