"""The factory that picks each convolution's algorithm, and the two that are bound by memory."""

import math
import os

import numpy as np

from caffe_lite.acl.opencl import memory, tiles
from caffe_lite.acl.opencl.direct import direct
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.acl.opencl.winograd import product_of, winograd
from caffe_lite.ops import Epilogue, Tensor, Window
from caffe_lite.weights import Weights

_STREAMED_ROWS = 3  # up to this many samples, a product is bound by reading its weights, and packing gains nothing
_WIDEST_DEPTHWISE = 32  # the kernel unrolls a row of taps


def convolve(ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
    inputs, groups = weights.shape[1], x.shape[1] // weights.shape[1]
    n, outputs, height, width = out.shape
    whole_map = groups == 1 and (height, width) == (1, 1) and x.shape[2:] == window.kernel == window.extent
    if whole_map and window.pad == (0, 0) and n <= _STREAMED_ROWS:
        return _stream(ops, x, weights, epilogue, out)
    if inputs == 1 and 1 < groups > outputs // ops.variant.lanes and window.kernel[1] <= _WIDEST_DEPTHWISE:
        return _depthwise(ops, x, weights, window, epilogue, out)
    if (
        groups == 1
        and window.kernel == (3, 3)
        and window.stride == window.dilation == (1, 1)
        and min(inputs, outputs) >= 16
        and not os.environ.get("DIRECTCONV")
    ):
        side = 4 if n * height * width > 200 else 2
        tile = tiles.ranked(ops.device, ops.variant, product_of(side, 3, inputs, out.shape))[0]
        return winograd(ops, x, weights, window, epilogue, out, side, tile)
    product = tiles.Product(groups, n * height * width, inputs * math.prod(window.kernel), outputs // groups)
    direct(ops, x, weights, window, epilogue, out, tiles.ranked(ops.device, ops.variant, product)[0])


def _stream(ops: Recorder, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
    (samples, outputs), variant = out.shape[:2], ops.variant
    x, inputs, streams = ops.contiguous(x), x.count // samples, 1 if variant.is_gpu else 4
    arguments, _ = ops.epilogue_arguments(epilogue, out)
    rows = memory.packed(ops.device, weights, "rows", ops.half, np.asarray)
    arguments |= {"x": x, "weights": rows, "samples": samples, "inputs": inputs}
    defines = vector_defines(variant.lanes, [inputs, x.offset]) | {"STREAMS": streams, "TEAM": variant.group}
    items = samples * -(-outputs // streams)
    launch = Launch(source("inner_product"), items, arguments, defines, variant.group, team=True)
    ops.add("streamed product", launch, 2 * out.count * inputs)


def _depthwise(ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
    (n, inputs, height, width), channels, variant = x.shape, out.shape[1], ops.variant
    if channels > inputs:  # several outputs for each input: repeat the inputs
        repeated = ops.empty((n, inputs, channels // inputs, height, width), (0, 3, 4, 1, 2))
        x = ops.reshape(ops.copy(x.unsqueeze(2), repeated), (n, channels, height, width))
    x, lanes = ops.channels_last(x), variant.lanes_for(channels)
    strip = 1 if window.dilation[1] > 1 or window.stride[1] > 2 else 2 if variant.is_gpu else 7
    items, patches = variant.patches(out.shape, strip, lanes)
    arguments, spacings = ops.epilogue_arguments(epilogue, out)
    arguments |= patches | {
        "x": x, "x_pitch": x.pitch, "height": height, "width": width,
        "weights": memory.packed(ops.device, weights, "taps", ops.half, lambda w: w.reshape(len(w), -1).T),
        "row_stride": window.stride[0], "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip
    defines = vector_defines(lanes, [*spacings, x.offset, x.pitch])
    defines |= {"STRIP": strip, "STRIDE": window.stride[1]}
    defines |= {"KERNEL_HEIGHT": window.kernel[0], "KERNEL_WIDTH": window.kernel[1]}
    launch = Launch(source("depthwise"), items, arguments, defines, variant.group)
    ops.add("depthwise", launch, 2 * out.count * math.prod(window.kernel))
