"""Deconvolution as an ordinary convolution that makes every sub-pixel, followed by a shuffle.

With o + pad = q * stride + r, output o is the sum over j of x[q - j] * w[r + j * stride].
"""

import numpy as np

from caffe_lite.blob import checked_count
from caffe_lite.core.weights import Weights
from caffe_lite.ops.base import CHANNELS_LAST, Ops, Top
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Pair, Window


def deconvolve(ops: Ops, x: Tensor, weights: Weights, groups: int, window: Window, top: Top) -> Tensor:
    """Weights are (inputs, outputs / groups, height, width)."""
    (n, channels, height, width), (sh, sw) = top.shape, window.stride
    (eh, ew), (ph, pw) = window.extent, window.pad
    taps = -(-eh // sh), -(-ew // sw)
    rows, columns = (height - 1 + ph) // sh - ph // sh + 1, (width - 1 + pw) // sw - pw // sw + 1
    checked_count((*weights.shape[:2], taps[0] * sh, taps[1] * sw))

    # A depthwise layer stays depthwise if its input is repeated for each sub-pixel.
    depthwise = groups == channels == x.shape[1]
    blocks = 1 if depthwise else groups
    key = "sub-pixels", window.stride, window.dilation, groups
    kernels = weights.rearranged(key, lambda w: _sub_pixel_kernels(w, groups, blocks, window, taps))
    if depthwise:
        repeated = ops.empty((n, sh * sw, *x.shape[1:]), (0, 3, 4, 1, 2))
        x = ops.reshape(ops.copy(x.unsqueeze(1), repeated), (n, sh * sw * channels, *x.shape[2:]))

    epilogue = top.epilogue or Epilogue()
    sources = np.arange(channels).reshape(blocks, 1, -1).repeat(sh * sw, axis=1).reshape(-1)
    fused = epilogue.select(sources) if epilogue.residual is None else Epilogue()
    planes = ops.feature_map((n, len(sources), rows, columns))
    ops.convolve(x, kernels, Window(taps, pad=(taps[0] - 1 - ph // sh, taps[1] - 1 - pw // sw)), fused, planes)

    if (sh, sw) != (1, 1):
        parts = ops.reshape(planes, (n, blocks, sh, sw, channels // blocks, rows, columns)).permute(0, 1, 4, 5, 2, 6, 3)
        planes = ops.empty((n, channels, rows * sh, columns * sw), CHANNELS_LAST)
        ops.copy(parts, ops.reshape(planes, parts.shape))
    y = planes.narrow(2, ph % sh, height).narrow(3, pw % sw, width)
    return y if epilogue.residual is None else ops.apply(y, epilogue, top.place)


def _sub_pixel_kernels(w: np.ndarray, groups: int, blocks: int, window: Window, taps: Pair) -> np.ndarray:
    """Convolution weights whose outputs are ordered by block, sub-pixel, and channel within the block."""
    (sh, sw), (dh, dw), (eh, ew) = window.stride, window.dilation, window.extent
    inputs, outputs = len(w) // groups, w.shape[1]
    spread = np.zeros((*w.shape[:2], taps[0] * sh, taps[1] * sw), np.float32)
    spread[:, :, :eh:dh, :ew:dw] = w
    parts = spread.reshape(blocks, groups // blocks, inputs, outputs, taps[0], sh, taps[1], sw)
    return parts.transpose(0, 5, 7, 1, 3, 2, 4, 6)[..., ::-1, ::-1].reshape(-1, inputs, *taps)
