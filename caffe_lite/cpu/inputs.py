"""Where a direct convolution finds its inputs, and what it does to them first. kernels/convolution.py has the names."""

from typing import Any

import numpy as np

from caffe_lite.backend.algorithms import Convolution, Destination, Problem
from caffe_lite.backend.base import CHANNELS_LAST, Backend
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import BYTES, INT8, INTEGERS
from caffe_lite.core.encoding import Encoding
from caffe_lite.cpu.epilogue import table_of
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import spaced, zero_pixel
from caffe_lite.cpu.replay import Launch, add_launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.window import Window
from caffe_lite.support.shapes import ceil_div

Arguments = dict[str, Any]

_FEW_CHANNELS = 4  # up to this many, a whole window is gathered from any layout, as if it were one tap
_NO_PROLOGUE = dict.fromkeys(
    ["apply_prologue", "prologue_table", "inputs", "prologue_pitch", "prologue_pixel_bytes"], 0
)


def gathers(problem: Problem) -> bool:
    mixes_groups = problem.groups > 1 and problem.types == INTEGERS  # a word would hold the channels of several
    return problem.groups * problem.inputs <= _FEW_CHANNELS and not problem.has_prologue and not mixes_groups


def words_a_tap(problem: Problem) -> int:
    """Bytes may leave the last word partly empty. Its weights are then zero."""
    return ceil_div(problem.inputs * BYTES[problem.types.inputs], 4)


def input_arguments(backend: Backend, convolution: Convolution) -> Arguments:
    problem = convolution.problem
    if not gathers(problem):
        return _by_taps(backend, convolution) | _prologue(convolution)
    if convolution.encoding:
        return _gathered_bytes(backend, convolution.x, problem, convolution.encoding) | _NO_PROLOGUE
    return _gathered(backend, convolution.x, problem) | _NO_PROLOGUE


def _by_taps(backend: Backend, convolution: Convolution) -> Arguments:
    """Each tap reads a pixel's channels."""
    problem, x = convolution.problem, convolution.x
    x = x if x.strides[1] == 1 else backend.channels_last(x)
    skip = problem.inputs * BYTES[problem.types.inputs]
    reading = {"depth": words_a_tap(problem), "group_skip": skip, "offsets": []}
    return _geometry(x, problem.window, convolution.encoding) | reading


def _gathered(backend: Backend, x: Tensor, problem: Problem) -> Arguments:
    """One tap reads the whole window, from a copy that includes the padding."""
    window = problem.window
    if not window.stays_inside(*problem.size, *problem.out_size):
        padded = (*x.shape[:2], *window.reach(*problem.out_size))
        x = backend.pad(x, (0, 0, *window.pad), padded, CHANNELS_LAST if x.pitch else range(4))
    _, channel_step, row_step, column_step = (stride * x.value_bytes for stride in x.strides)
    rows = [row * window.dilation[0] * row_step for row in range(window.kernel[0])]
    columns = [column * window.dilation[1] * column_step for column in range(window.kernel[1])]
    channels = [channel * channel_step for channel in range(problem.inputs)]
    offsets = [row + column + channel for row in rows for column in columns for channel in channels]
    reading = {"depth": len(offsets), "group_skip": problem.inputs * channel_step, "offsets": offsets}
    return _geometry(x, Window((1, 1), window.stride)) | reading


def _gathered_bytes(backend: Backend, x: Tensor, problem: Problem, encoding: Encoding) -> Arguments:
    """The same from a copy in bytes, in which each row of the window is one run."""
    window, channels = problem.window, problem.inputs
    height, width = window.reach(*problem.out_size)
    pixels = backend.empty((problem.batch, channels, height, width), CHANNELS_LAST, INT8)
    arguments = {
        "x": backend.contiguous(x), "height": problem.size[0], "width": problem.size[1],
        "y": pixels, "out_height": height, "out_width": width, "pad_top": window.pad[0], "pad_left": window.pad[1],
        "table": np.concatenate(encoding.coding).tolist(),
    }  # fmt: skip
    add_launch(
        backend, Launch(_pixel_encoder(problem), problem.batch * height, 16 * channels * width, arguments, 0, "copy")
    )
    rows = [row * window.dilation[0] * width * channels for row in range(window.kernel[0])]
    offsets = [row + word for row in rows for word in range(0, window.extent[1] * channels, 4)]
    return _geometry(pixels, Window((1, 1), window.stride)) | {
        "depth": len(offsets),
        "group_skip": 0,
        "offsets": offsets,
    }


def _pixel_encoder(problem: Problem) -> Kernel:
    return kernel("byte_pixels", lanes=target().lanes, channels=problem.inputs)


def _geometry(x: Tensor, window: Window, encoding: Encoding | None = None) -> Arguments:
    _, channels, height, width = x.shape
    image_step, _, row_step, column_step = (stride * x.value_bytes for stride in x.strides)
    return {
        "x": x, "height": height, "width": width, "row_mask": -1, "zeros": zero_pixel(channels, encoding),
        "image_step": image_step - height * row_step, "row_step": row_step, "column_step": column_step,
        "kernel_height": window.kernel[0], "kernel_width": window.kernel[1],
        "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip


def _prologue(convolution: Convolution) -> Arguments:
    x, dtype = convolution.x, convolution.problem.types.inputs
    if convolution.prologue is None and x.dtype == dtype:
        return _NO_PROLOGUE
    inputs = x.shape[1]
    pixel_bytes = 4 * spaced(words_a_tap(convolution.problem))
    steps = Destination(x, convolution.prologue or Epilogue(), encoding=convolution.encoding)
    return {
        "apply_prologue": kernel("prologue", lanes=target().lanes_for(inputs), dtype=dtype),
        "prologue_table": table_of(steps) if convolution.prologue or convolution.encoding else 0,
        "inputs": inputs,
        "prologue_pitch": pixel_bytes // BYTES[dtype],
        "prologue_pixel_bytes": pixel_bytes,
    }
