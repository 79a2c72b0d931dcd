"""Convolution with one input channel a group."""

import math
from typing import NamedTuple

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import Variant, vector_defines
from caffe_lite.core.weights import Weights
from caffe_lite.ops import Epilogue, Tensor, Window

WIDEST_KERNEL = 32  # the kernel unrolls a row of taps


class Strip(NamedTuple):
    columns: int  # neighbouring outputs that share their loads
    group: int


def strips(variant: Variant, window: Window) -> list[Strip]:
    """The most promising first. Seven divides the usual map widths."""
    overlapping = window.dilation[1] == 1 and window.stride[1] <= 2
    widths = (1,) if not overlapping else (2, 1, 4) if variant.is_gpu else (7, 4)
    groups = dict.fromkeys([variant.group, max(variant.group // 4, 1)])
    return [Strip(columns, group) for columns in widths for group in groups]


def depthwise(
    ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, strip: Strip
) -> None:
    (n, inputs, height, width), channels = x.shape, out.shape[1]
    if channels > inputs:  # several outputs for each input: repeat the inputs
        repeated = ops.empty((n, inputs, channels // inputs, height, width), (0, 3, 4, 1, 2))
        x = ops.reshape(ops.copy(x.unsqueeze(2), repeated), (n, channels, height, width))
    x, lanes = ops.channels_last(x), ops.variant.lanes_for(channels)
    items, patches = ops.variant.patches(out.shape, strip.columns, lanes)
    arguments, spacings = ops.epilogue_arguments(epilogue, out)
    arguments |= patches | {
        "x": x, "x_pitch": x.pitch, "height": height, "width": width,
        "weights": memory.packed(ops.device, weights, "taps", ops.half, lambda w: w.reshape(len(w), -1).T),
        "row_stride": window.stride[0], "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip
    defines = vector_defines(lanes, [*spacings, x.offset, x.pitch])
    defines |= {"STRIP": strip.columns, "STRIDE": window.stride[1]}
    defines |= {"KERNEL_HEIGHT": window.kernel[0], "KERNEL_WIDTH": window.kernel[1]}
    launch = Launch(source("depthwise"), items, arguments, defines, strip.group)
    ops.add("depthwise", launch, 2 * out.count * math.prod(window.kernel))
