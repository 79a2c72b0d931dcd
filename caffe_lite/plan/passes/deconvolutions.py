"""Turns a deconvolution into an ordinary convolution that makes every sub-pixel, followed by a shuffle.

With o + pad = q * stride + r, output o is the sum over j of x[q - j] * w[r + j * stride].
"""

from typing import NamedTuple

import numpy as np

from caffe_lite import ops
from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value, Window
from caffe_lite.ops.nodes import Convolve, Deconvolve
from caffe_lite.ops.value import Node, record
from caffe_lite.ops.window import Pair
from caffe_lite.plan.graph import Graph
from caffe_lite.support.shapes import Shape, ceil_div, checked_count


class SubPixels(NamedTuple):
    """The convolution that makes them."""

    taps: Pair
    out_size: Pair
    pad: Pair

    @classmethod
    def of(cls, window: Window, out: Shape) -> "SubPixels":
        _, (sh, sw), (ph, pw), _ = window
        taps = ceil_div(window.extent[0], sh), ceil_div(window.extent[1], sw)
        rows = (out[2] - 1 + ph) // sh - ph // sh + 1
        columns = (out[3] - 1 + pw) // sw - pw // sw + 1
        return cls(taps, (rows, columns), (taps[0] - 1 - ph // sh, taps[1] - 1 - pw // sw))


def convolve_sub_pixels(graph: Graph, backends: Backends) -> Graph:
    return graph.expanded(Deconvolve, lambda node, work, backend: True, _expand, backends)


def _expand(node: Node, work: Deconvolve) -> Value:
    (x,) = node.inputs
    weights, window, epilogue, keeps_ties = work
    n, channels, height, width = node.out.shape
    _, (sh, sw), (ph, pw), _ = window
    taps, (rows, columns), pad = SubPixels.of(window, node.out.shape)

    blocks = groups = channels // weights.shape[1]
    if groups == channels == x.shape[1]:  # it stays depthwise if its input is repeated for each sub-pixel
        blocks = 1
        x = ops.copy(x.repeated(1, sh * sw), (n, sh * sw * channels, *x.shape[2:]))
    kernels = weights.rearranged(sub_pixel_kernels, groups, blocks, window._replace(pad=(0, 0)), taps)
    sources = np.arange(channels).reshape(blocks, 1, -1).repeat(sh * sw, axis=1).reshape(-1)
    convolve = Convolve(kernels, Window(taps, pad=pad), epilogue.select(sources), keeps_ties=keeps_ties)
    planes = record(convolve, (x,), Value((n, len(sources), rows, columns)))

    if (sh, sw) != (1, 1):
        parts = planes.reshape((n, blocks, sh, sw, channels // blocks, rows, columns))
        planes = ops.copy(parts.permute(0, 1, 4, 5, 2, 6, 3), (n, channels, rows * sh, columns * sw))
    return planes.narrow(2, ph % sh, height).narrow(3, pw % sw, width)


def sub_pixel_kernels(w: np.ndarray, groups: int, blocks: int, window: Window, taps: Pair) -> np.ndarray:
    """Convolution weights whose outputs are ordered by block, sub-pixel, and channel within the block."""
    _, (sh, sw), _, (dh, dw) = window
    inputs = len(w) // groups
    shape = *w.shape[:2], taps[0] * sh, taps[1] * sw
    checked_count(shape)
    spread = np.zeros(shape, np.float32)
    spread[:, :, : window.extent[0] : dh, : window.extent[1] : dw] = w
    parts = spread.reshape(blocks, groups // blocks, inputs, w.shape[1], taps[0], sh, taps[1], sw)
    return parts.transpose(0, 5, 7, 1, 3, 2, 4, 6)[..., ::-1, ::-1].reshape(-1, inputs, *taps)
