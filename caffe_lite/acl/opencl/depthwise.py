"""Convolution with one input and one output channel a group."""

from typing import NamedTuple

import numpy as np

from caffe_lite.acl.opencl.launcher import Launcher, any_inputs
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.backend.algorithms import BEST, Algorithm, Convolution, Problem

_WIDEST_KERNEL = 32  # the kernel unrolls a row of taps


class Strip(NamedTuple):
    columns: int  # neighbouring outputs that share their loads
    group: int


def _applies(backend: Launcher, problem: Problem) -> bool:
    return problem.is_depthwise and problem.window.kernel[1] <= _WIDEST_KERNEL


def _strips(backend: Launcher, problem: Problem) -> dict[Strip, float]:
    """The most promising first. Seven divides the usual map widths."""
    variant, window = backend.variant, problem.window
    overlapping = window.dilation[1] == 1 and window.stride[1] <= 2
    widths = (1,) if not overlapping else (2, 1, 4) if variant.is_gpu else (7, 4)
    groups = dict.fromkeys([variant.group, max(variant.group // 4, 1)])
    return {Strip(columns, group): BEST for columns in widths for group in groups}


def _by_tap(weights: np.ndarray) -> np.ndarray:
    return weights.reshape(len(weights), -1).T


def _lower(backend: Launcher, convolution: Convolution, strip: Strip) -> None:
    x, window, out = backend.channels_last(convolution.x), convolution.problem.window, convolution.destination.out
    _, channels, height, width = x.shape
    lanes = backend.variant.lanes_for(channels)
    items, patches = backend.variant.patches(out.shape, strip.columns, lanes)
    arguments, spacings, defines = backend.finishing(convolution.destination)
    arguments |= patches | {
        "x": x, "x_pitch": x.pitch, "height": height, "width": width,
        "weights": backend.uploaded(convolution, _by_tap),
        "row_stride": window.stride[0], "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip
    defines |= vector_defines(lanes, [*spacings, x.offset, x.pitch])
    defines |= {"STRIP": strip.columns, "STRIDE": window.stride[1]}
    defines |= {"KERNEL_HEIGHT": window.kernel[0], "KERNEL_WIDTH": window.kernel[1]}
    launch = Launch(source("depthwise"), items, arguments, defines, strip.group)
    backend.add("depthwise", launch, convolution.problem.flops)


DEPTHWISE = Algorithm("depthwise", _applies, _strips, any_inputs, _lower)
