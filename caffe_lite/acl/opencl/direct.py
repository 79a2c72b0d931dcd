"""Convolution as a plain matrix product over runs of inputs: pointwise, direct and first-layer."""

import math

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.product import Groups, multiply, panel_width, panels_of
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import Tile
from caffe_lite.core.weights import Weights
from caffe_lite.ops import Epilogue, Tensor, Window
from caffe_lite.ops.base import CHANNELS_LAST

_FEW_CHANNELS = 4  # up to this many, runs are so short that a border of zeros is cheaper than bounds checks


def _with_halo(ops: Recorder, x: Tensor, window: Window, out: Tensor) -> Tensor:
    padded = ops.empty((*x.shape[:2], *window.reach(*out.shape[2:])), CHANNELS_LAST)
    items, patches = ops.variant.patches(padded.shape, 1 if ops.variant.is_gpu else 16, x.shape[1])
    steps = dict(zip(("image_step", "channel_step", "row_step", "column_step"), x.strides))
    sizes = dict(zip(("channels", "height", "width", "pad_top", "pad_left"), x.shape[1:] + window.pad))
    ops.add(
        "halo", Launch(source("halo"), items, {"x": x, "y": padded} | patches | steps | sizes, {}, ops.variant.group)
    )
    return padded


def direct(
    ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, tile: Tile
) -> None:
    inputs, count = weights.shape[1], x.shape[1] // weights.shape[1]
    outputs, label = out.shape[1] // count, "pointwise" if window.kernel == (1, 1) else "direct"
    compact = max(window.stride + window.pad) <= 2 * max(window.kernel)  # or the border could dwarf the map
    if label == "direct" and x.shape[1] <= _FEW_CHANNELS and compact:
        label, x, window = "first-layer", _with_halo(ops, x, window, out), window._replace(pad=(0, 0))
    elif x.strides[1] != 1 and x.shape[1] > 1:
        x = ops.channels_last(x)
    elif x.buffer.half and not ops.variant.is_gpu:  # the tile reads single inputs, which a CPU is slow to convert
        x = ops.copy(x, ops.empty(x.shape, CHANNELS_LAST))

    def arrange(array: np.ndarray) -> np.ndarray:
        return panels_of(array.reshape(count, outputs, inputs, -1).transpose(0, 3, 2, 1), width)

    width, flops = panel_width(tile, outputs), 2 * out.count * inputs * math.prod(window.kernel)
    panels = memory.packed(ops.device, weights, ("panels", count, width), ops.half, arrange)
    x, groups = x.narrow(1, 0, inputs), Groups(count, outputs, inputs, outputs, out.count)
    if tile.splits == 1:
        ops.add(label, multiply(ops, x, panels, window, epilogue, out, tile, groups), flops)
        return
    parts = ops.empty((tile.splits * out.shape[0], *out.shape[1:]), CHANNELS_LAST)
    first_part = parts.narrow(0, 0, out.shape[0])
    ops.add(label, multiply(ops, x, panels, window, Epilogue(), first_part, tile, groups), flops)
    arguments = ops.epilogue_arguments(epilogue, out)[0] | {"parts": parts, "splits": tile.splits}
    ops.add(label, Launch(source("partial_sums"), out.count, arguments, {"LANES": 1, "RAGGED": 0}, ops.variant.group))
