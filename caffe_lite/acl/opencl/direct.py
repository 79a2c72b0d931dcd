"""Convolution as a plain matrix product over runs of inputs: pointwise, direct and first-layer."""

import numpy as np

from caffe_lite.acl.opencl.launcher import HALF_WEIGHTS, HALVES, Launcher
from caffe_lite.acl.opencl.product import Groups, add_up_parts, multiply, panel_width, panels_of
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import ItemTile, Product, estimates
from caffe_lite.backend.algorithms import Algorithm, Convolution, Destination, Problem, always
from caffe_lite.backend.base import CHANNELS_LAST
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import Types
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


def _costs(backend: Launcher, problem: Problem) -> dict[ItemTile, float]:
    product = Product(problem.groups, problem.pixels, problem.inputs * problem.taps, problem.outputs)
    return estimates(backend.device, backend.variant, product, may_split=True)


def _panels(weights: np.ndarray, groups: int, width: int) -> np.ndarray:
    outputs, inputs = weights.shape[:2]
    return panels_of(weights.reshape(groups, outputs // groups, inputs, -1).transpose(0, 3, 2, 1), width)


def _takes(backend: Launcher, problem: Problem, tile: ItemTile) -> list[Types]:
    """The tile reads single inputs, which a CPU is slow to convert."""
    return [HALVES, HALF_WEIGHTS] if backend.variant.is_gpu else [HALF_WEIGHTS]


def _lower(backend: Launcher, convolution: Convolution, tile: ItemTile) -> None:
    problem, x, destination = convolution.problem, convolution.x, convolution.destination
    window, out = problem.window, destination.out
    label = "pointwise" if window.kernel == (1, 1) else "direct"
    compact = max(window.stride + window.pad) <= 2 * max(window.kernel)  # or the border could dwarf the map
    if label == "direct" and x.shape[1] <= _FEW_CHANNELS and compact:
        label, x, window = "first-layer", _with_halo(backend, x, window, out), window._replace(pad=(0, 0))
    elif x.strides[1] != 1 and x.shape[1] > 1:
        x = backend.channels_last(x)

    panels = backend.uploaded(convolution, _panels, problem.groups, panel_width(tile, problem.outputs))
    x = x.narrow(1, 0, problem.inputs)
    groups = Groups(problem.groups, problem.outputs, problem.inputs, problem.outputs, out.count)
    if tile.splits == 1:
        backend.add(label, multiply(backend, x, panels, window, destination, tile, groups), problem.flops)
        return
    parts = backend.empty((tile.splits * out.shape[0], *out.shape[1:]), CHANNELS_LAST)
    first_part = Destination(parts.narrow(0, 0, out.shape[0]))
    backend.add(label, multiply(backend, x, panels, window, first_part, tile, groups), problem.flops)
    add_up_parts(backend, label, parts, destination)


DIRECT = Algorithm("direct", always, _costs, _takes, _lower)
