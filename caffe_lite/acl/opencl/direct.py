"""Convolution as a matrix product over runs of inputs: pointwise, direct and first-layer."""

from typing import Any

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import Product, Tile
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.ops import Epilogue, Tensor, Window
from caffe_lite.ops.base import CHANNELS_LAST
from caffe_lite.weights import Weights

_FEW_CHANNELS = 4  # up to this many, runs are so short that a border of zeros is cheaper than bounds checks
_BLOCK_INPUTS = 1 << 15  # on a CPU, the inputs that stay in the cache while the panels pass over them


def panels_of(matrices: np.ndarray, width: int) -> np.ndarray:
    """(group, steps..., output) as (group, panel, steps..., output), with zeros after the last output."""
    if spare := -matrices.shape[-1] % width:
        matrices = np.pad(matrices, [(0, 0)] * (matrices.ndim - 1) + [(0, spare)])
    return np.moveaxis(matrices.reshape(*matrices.shape[:-1], -1, width), -2, 1)


def _with_halo(ops: Recorder, x: Tensor, window: Window, out: Tensor) -> Tensor:
    padded = ops.empty((*x.shape[:2], *window.reach(*out.shape[2:])), CHANNELS_LAST)
    items, arguments = ops.variant.patches(padded.shape, 1 if ops.variant.is_gpu else 16, x.shape[1])
    arguments |= dict(zip(("image_step", "channel_step", "row_step", "column_step"), x.strides))
    arguments |= dict(zip(("channels", "height", "width", "pad_top", "pad_left"), x.shape[1:] + window.pad))
    ops.add("halo", Launch(source("halo"), items, {"x": x, "y": padded, **arguments}, {}, ops.variant.group))
    return padded


def direct(
    ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, tile: Tile
) -> None:
    inputs, groups = weights.shape[1], x.shape[1] // weights.shape[1]
    label = "pointwise" if window.kernel == (1, 1) else "direct"
    if label == "direct" and x.shape[1] <= _FEW_CHANNELS and max(window.stride + window.pad) <= 2 * max(window.kernel):
        label, x, window = "first-layer", _with_halo(ops, x, window, out), window._replace(pad=(0, 0))
    elif x.strides[1] != 1 and x.shape[1] > 1:
        x = ops.channels_last(x)

    def arrange(array: np.ndarray) -> np.ndarray:
        return panels_of(array.reshape(groups, len(array) // groups, inputs, -1).transpose(0, 3, 2, 1), tile.width)

    panels = memory.packed(ops.device, weights, ("panels", groups, tile.width), ops.half, arrange)
    steps = {"x_group_step": inputs, "y_group_step": out.shape[1] // groups}
    multiply(ops, label, x.narrow(1, 0, inputs), panels, window, epilogue, out, tile, groups, steps)


def multiply(
    ops: Recorder, label: str, x: Tensor, panels: memory.Memory, window: Window, epilogue: Epilogue, out: Tensor,
    tile: Tile, groups: int, group_steps: dict[str, int], flops: float | None = None,
) -> None:  # fmt: skip
    """x is the first group's inputs. Unless the groups lie side by side in `out`, it is the first group's too."""
    (n, _, out_height, out_width), (_, depth, height, width) = out.shape, x.shape
    (kh, kw), (image_step, _, row_step, column_step) = window.kernel, x.strides
    outputs = min(out.shape[1], group_steps["y_group_step"])
    product = Product(groups, n * out_height * out_width, kh * kw * depth, outputs)
    checked = not window.stays_inside(height, width, out_height, out_width)
    flat = window.kernel == (1, 1) and not checked and x.shape[2:] == out.shape[2:] and x.pitch > 0
    if flat:
        column_step = x.pitch
    elif not checked and window.dilation[1] * column_step == depth:  # each row of the kernel is one run
        kw, depth = 1, kw * depth

    arguments: dict[str, Any]
    arguments, spacings = ops.epilogue_arguments(epilogue, out, groups * outputs)
    arguments |= group_steps | {
        "x": x, "image_step": image_step, "row_step": row_step, "column_step": column_step,
        "height": height, "width": width, "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1], "depth": depth,
        "weights": panels, "panels": -(-outputs // tile.width), "outputs": outputs,
        "pixels": product.pixels, "out_height": out_height, "out_width": out_width,
    }  # fmt: skip
    defines = vector_defines(tile.lanes, [*spacings, outputs, group_steps["y_group_step"]])
    defines |= {"ROWS": tile.rows, "VECTORS": tile.vectors, "KERNEL_HEIGHT": kh, "KERNEL_WIDTH": kw}
    defines |= {"CHECKED": checked, "FLAT": flat}
    block = tile.rows if ops.variant.is_gpu else _block(ops, product, tile, x.count)
    arguments |= {"block": block, "zeros": memory.constant(ops.device, np.zeros(depth if checked else 1))}
    items = groups * -(-product.pixels // block) * arguments["panels"]
    flops = 2 * groups * product.pixels * product.steps * outputs if flops is None else flops
    ops.add(label, Launch(source("convolution"), items, arguments, defines, tile.group), flops)


def _block(ops: Recorder, product: Product, tile: Tile, input_count: int) -> int:
    """The pixels of one item on a CPU: as many as stay in the cache, while every core has several items."""
    tiles, panels = -(-product.pixels // tile.rows), product.groups * -(-product.outputs // tile.width)
    inputs_a_tile = tile.rows * max(min(product.steps, input_count // product.pixels), 1)
    large_weights = product.steps * product.outputs > 2 * _BLOCK_INPUTS  # each block reads them all
    fitting = max((2 * _BLOCK_INPUTS if large_weights else _BLOCK_INPUTS // 8) // inputs_a_tile, 10 * large_weights, 2)
    blocks = max(-(-tiles // fitting), -(-4 * ops.device.compute_units // panels))
    return -(-tiles // blocks) * tile.rows
