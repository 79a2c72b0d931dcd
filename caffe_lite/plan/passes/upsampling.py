"""Turns a depthwise deconvolution of a few taps, as in bilinear upsampling, into one formula over whole rows.

Each input is repeated along its row for the sub-pixels that it reaches, and the weights are tiled to a row's length.
Results are then made in their places, and nothing has to be shuffled.
"""

import itertools

import numpy as np

from caffe_lite import ops
from caffe_lite.backend.base import Backend, Backends
from caffe_lite.ops import Value
from caffe_lite.ops.formula import Term
from caffe_lite.ops.nodes import Deconvolve
from caffe_lite.ops.value import Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.deconvolutions import SubPixels, sub_pixel_kernels

_MOST_TAPS = 4


def upsample_by_rows(graph: Graph, backends: Backends) -> Graph:
    return graph.expanded(Deconvolve, _suits, _expand, backends)


def _suits(node: Node, work: Deconvolve, backend: Backend) -> bool:
    weights, window, epilogue = work.weights, work.window, work.epilogue
    taps = SubPixels.of(window, node.out.shape).taps
    is_depthwise = weights.shape[:2] == (node.out.shape[1], 1)
    only_shifts = epilogue.scale is None and not epilogue.has_activation and epilogue.tail is None
    return is_depthwise and only_shifts and window.stride[0] > 1 and taps[0] * taps[1] <= _MOST_TAPS


def _sum_of_products(*operands: Term) -> Term:
    """Inputs and weights by turns, and perhaps a shift after them."""
    products = [x * w for x, w in zip(operands[::2], operands[1::2])]
    return sum([*products[1:], *operands[2 * len(products) :]], products[0])


def _expand(node: Node, work: Deconvolve) -> Value:
    (x,) = node.inputs
    weights, window, epilogue = work.weights, work.window, work.epilogue
    n, channels, height, width = node.out.shape
    (sh, sw), (ph, pw) = window.stride, window.pad
    taps, (rows, columns), pad = SubPixels.of(window, node.out.shape)

    padded = n, rows + taps[0] - 1, columns + taps[1] - 1, sw, channels
    x = ops.pad(x.permute(0, 2, 3, 1), (0, *pad, 0), (*padded[:3], channels))
    x = ops.copy(x.repeated(3, sw), padded)
    kernels = sub_pixel_kernels(weights.array, channels, 1, window, taps).reshape(sh, 1, sw, channels, *taps)
    operands = []
    for i, j in itertools.product(*map(range, taps)):
        operands.append(x.narrow(1, i, rows).narrow(2, j, columns).unsqueeze(2))
        operands.append(ops.constant(kernels[..., i, j].repeat(columns, axis=1)))
    if epilogue.shift is not None:
        operands.append(ops.constant(np.broadcast_to(epilogue.shift, (columns, sw, channels))))
    y = ops.elementwise(_sum_of_products, *operands).reshape((n, rows * sh, columns * sw, channels))
    return y.permute(0, 3, 1, 2).narrow(2, ph % sh, height).narrow(3, pw % sw, width)
