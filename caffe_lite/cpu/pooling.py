"""Windows over a map that have no weights: pooling and LRN."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import INT8
from caffe_lite.core.encoding import Encoding
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.replay import ByRows, Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops import formula as f
from caffe_lite.ops.nodes import NormaliseAcrossChannels, Pool

LRN_REACH = 4  # the kernel unrolls its window
_LRN_PIXELS = 8


def _pooling_kernel(work: Pool, x: Tensor, out: Tensor, encodings: Sequence[Encoding | None]) -> Kernel:
    channels = x.shape[1]
    keeps_bytes = work.only_chooses and x.dtype == INT8 and encodings[0] == encodings[1] and channels >= 4
    words = channels // 4 if keeps_bytes else channels
    lanes = target().lanes_for(words)
    vectors = 4 if words > 2 * lanes else 2 if words > lanes or not keeps_bytes else 1
    dtypes = x.dtype, out.dtype
    return kernel(
        "pooling", lanes=lanes, vectors=vectors, average=work.kind == "average", dtypes=dtypes, keeps_bytes=keeps_bytes
    )


def _codes(channels: int, of_x: Encoding | None, of_out: Encoding | None) -> np.ndarray | int:
    if not (of_x or of_out):
        return 0
    unused = np.zeros((2, channels))
    return np.array([of_x.decoding if of_x else unused, of_out.coding if of_out else unused], np.float32)


def pooling(work: Pool, x: Tensor, out: Tensor, encodings: Sequence[Encoding | None]) -> Launch:
    kind, window, counted, floor = work
    n, channels, out_height, out_width = out.shape
    arguments = {
        "x": x, "x_pitch": x.pitch, "row_mask": -1, "height": x.shape[2], "width": x.shape[3], "channels": channels,
        "y": out, "pitch": out.pitch, "out_height": out_height, "out_width": out_width,
        "kernel_height": window.kernel[0], "kernel_width": window.kernel[1],
        "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "counted_top": counted[0][0], "counted_bottom": counted[0][1],
        "counted_left": counted[1][0], "counted_right": counted[1][1],
        "floor": floor, "codes": _codes(channels, *encodings),
    }  # fmt: skip
    cost = 6 * out_width * (channels + 16) * math.prod(map(min, window.kernel, x.shape[2:]))
    by_rows = ByRows(window.stride[0], window.pad[0], window.kernel[0], 0, {})
    pool = _pooling_kernel(work, x, out, encodings)
    return Launch(pool, n * out_height, cost + 1, arguments, 0, f"{kind} pooling", by_rows)


def lrn(work: NormaliseAcrossChannels, x: Tensor, out: Tensor) -> Launch:
    channels = x.shape[1]
    steps, numbers = f.trace(work.formula, 2)
    normalise = kernel("lrn", lanes=target().lanes_for(channels), reach=work.reach, steps=steps, pixels=_LRN_PIXELS)
    arguments = {"x": x, "pitch": x.pitch, "y": out, "channels": channels, "table": numbers}
    scratch = (_LRN_PIXELS + 1) * (channels + work.reach)
    return Launch(normalise, x.count // channels, 64 * channels, arguments, scratch, "lrn")
