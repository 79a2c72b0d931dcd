"""The factory that picks each convolution's algorithm."""

import operator

import numpy as np

from caffe_lite.core import settings
from caffe_lite.core.weights import Weights
from caffe_lite.cpu import depthwise, direct, inner_product, winograd
from caffe_lite.cpu.recording import Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.ops.base import CHANNELS_LAST

_WINOGRAD_GROUPS = 4  # each group is a launch of its own
_FOLDING = 4  # the cost of moving one input value, in vector multiply-adds


def launches(ops: Ops, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> list[Launch]:
    """Any copies that the chosen algorithm needs first are recorded on the way."""
    (channels, inputs, kh, kw), groups = weights.shape, x.shape[1] // weights.shape[1]
    outputs = channels // groups
    whole_map = out.shape[2:] == (1, 1) and x.shape[2:] == window.kernel == window.extent and window.pad == (0, 0)
    if whole_map and groups == 1 and x.shape[0] <= inner_product.FEW_ROWS:
        return [inner_product.streamed(ops, x, weights, epilogue, out)]
    if inputs == 1 and groups > 1 and outputs < target().lanes and kh * kw <= depthwise.MOST_TAPS:
        return [depthwise.depthwise(ops, x, weights, window, epilogue, out)]

    stride = window.stride[0]
    is_square = kh == kw > stride and window.stride == (stride, stride) and window.dilation == (1, 1)
    if is_square and not settings.switch("DIRECTCONV"):
        shape = out.shape[0], outputs, *out.shape[2:]
        cost, side = winograd.best_side(inputs * stride**2, -(-kh // stride), shape)
        cost += _FOLDING * x.count * (stride > 1)
        if groups <= (_WINOGRAD_GROUPS if stride == 1 else 1) and cost < winograd.direct_cost(inputs, kh, shape):
            if stride > 1:
                x, weights, window = _fold_stride(ops, x, weights, window, out)
            return _winograd_by_group(ops, ops.channels_last(x), weights, window, epilogue, out, side)
    return [direct.direct(ops, x, weights, window, epilogue, out)]


def _fold_stride(ops: Ops, x: Tensor, weights: Weights, window: Window, out: Tensor) -> tuple[Tensor, Weights, Window]:
    """The same convolution with stride 1, over an input whose stride x stride squares have become channels."""
    (n, channels, _, _), stride = x.shape, window.stride[0]
    taps = -(-window.kernel[0] // stride)
    height, width = (size + taps - 1 for size in out.shape[2:])
    # A square's values keep the order in which they lie: by channel, row and column, or with the channel last.
    inner = (2, 3, 1) if x.pitch else (1, 2, 3)
    padded = ops.pad(x, (0, 0, *window.pad), (n, channels, height * stride, width * stride))
    squares = ops.reshape(padded, (n, channels, height, stride, width, stride)).permute(0, 1, 3, 5, 2, 4)
    squares, folded = (
        squares.permute(0, *inner, 4, 5),
        ops.empty((n, channels * stride**2, height, width), CHANNELS_LAST),
    )
    ops.copy(squares, ops.reshape(folded, squares.shape))

    def fold(w: np.ndarray) -> np.ndarray:
        w = np.pad(w, [(0, 0), (0, 0), *[(0, taps * stride - w.shape[2])] * 2])
        w = w.reshape(len(w), channels, taps, stride, taps, stride).transpose(0, 1, 3, 5, 2, 4)
        return w.transpose(0, *inner, 4, 5).reshape(len(w), -1, taps, taps)

    return folded, weights.rearranged(("folded", stride, inner), fold), Window((taps, taps))


def _winograd_by_group(
    ops: Ops, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, side: int
) -> list[Launch]:
    inputs = weights.shape[1]
    groups, found = x.shape[1] // inputs, []
    outputs = out.shape[1] // groups
    for group in range(groups):
        share = slice(group * outputs, (group + 1) * outputs)
        part = weights if groups == 1 else weights.rearranged(("group", group, groups), operator.itemgetter(share))
        residual = epilogue.residual and epilogue.residual.narrow(1, share.start, outputs)
        found += winograd.winograd(
            ops, x.narrow(1, group * inputs, inputs), part, window,
            epilogue.select(share)._replace(residual=residual), out.narrow(1, share.start, outputs), side,
        )  # fmt: skip
    return found
