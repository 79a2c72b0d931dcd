"""Convolution as a plain matrix product over runs of inputs: pointwise, direct and first-layer."""

import numpy as np

from caffe_lite.acl.opencl.launcher import Launcher
from caffe_lite.acl.opencl.product import Groups, add_up_parts, multiply, panel_width, panels_of
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import Product, Tile, estimates
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem, always
from caffe_lite.ops.backend import CHANNELS_LAST
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Window

_FEW_CHANNELS = 4  # up to this many, runs are so short that a border of zeros is cheaper than bounds checks


def _with_halo(backend: Launcher, x: Tensor, window: Window, out: Tensor) -> Tensor:
    padded = backend.empty((*x.shape[:2], *window.reach(*out.shape[2:])), CHANNELS_LAST)
    items, patches = backend.variant.patches(padded.shape, 1 if backend.variant.is_gpu else 16, x.shape[1])
    steps = dict(zip(("image_step", "channel_step", "row_step", "column_step"), x.strides))
    sizes = dict(zip(("channels", "height", "width", "pad_top", "pad_left"), x.shape[1:] + window.pad))
    backend.add(
        "halo",
        Launch(source("halo"), items, {"x": x, "y": padded} | patches | steps | sizes, {}, backend.variant.group),
    )
    return padded


def _costs(backend: Launcher, problem: Problem) -> dict[Tile, float]:
    product = Product(problem.groups, problem.pixels, problem.inputs * problem.taps, problem.outputs)
    return estimates(backend.device, backend.variant, product, may_split=True)


def _panels(weights: np.ndarray, groups: int, width: int) -> np.ndarray:
    outputs, inputs = weights.shape[:2]
    return panels_of(weights.reshape(groups, outputs // groups, inputs, -1).transpose(0, 3, 2, 1), width)


def _lower(backend: Launcher, convolution: Convolution, tile: Tile) -> None:
    x, weights, window, epilogue, out, _prologue, _keeps_ties = convolution
    _, count, inputs, outputs, *_ = convolution.problem
    label = "pointwise" if window.kernel == (1, 1) else "direct"
    compact = max(window.stride + window.pad) <= 2 * max(window.kernel)  # or the border could dwarf the map
    if label == "direct" and x.shape[1] <= _FEW_CHANNELS and compact:
        label, x, window = "first-layer", _with_halo(backend, x, window, out), window._replace(pad=(0, 0))
    elif x.strides[1] != 1 and x.shape[1] > 1:
        x = backend.channels_last(x)
    elif x.buffer.half and not backend.variant.is_gpu:  # the tile reads single inputs, which a CPU is slow to convert
        x = backend.copy(x, backend.empty(x.shape, CHANNELS_LAST))

    flops = convolution.flops
    panels = backend.uploaded(weights, _panels, count, panel_width(tile, outputs))
    x, groups = x.narrow(1, 0, inputs), Groups(count, outputs, inputs, outputs, out.count)
    if tile.splits == 1:
        backend.add(label, multiply(backend, x, panels, window, epilogue, out, tile, groups), flops)
        return
    parts = backend.empty((tile.splits * out.shape[0], *out.shape[1:]), CHANNELS_LAST)
    first_part = parts.narrow(0, 0, out.shape[0])
    backend.add(label, multiply(backend, x, panels, window, Epilogue(), first_part, tile, groups), flops)
    add_up_parts(backend, label, parts, epilogue, out)


DIRECT = Algorithm("direct", always, _costs, _lower)
