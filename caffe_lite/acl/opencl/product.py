"""Launches of the two kernels that multiply windows of a map by packed weights."""

from typing import NamedTuple

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.launcher import Launcher
from caffe_lite.acl.opencl.memory import Memory
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import SLICE, ItemTile, Product
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.backend.algorithms import Destination
from caffe_lite.backend.tensor import Tensor
from caffe_lite.ops.window import Window
from caffe_lite.support.shapes import ceil_div

_BLOCK_INPUTS = 1 << 16  # on a CPU, the inputs that stay in level 2 while the panels pass over them


class Groups(NamedTuple):
    number: int
    outputs: int  # of each
    x_step: int
    y_step: int
    split_step: int = 0  # between the parts of a split product


def panel_width(tile: ItemTile, outputs: int) -> int:
    return outputs + -outputs % 4 if tile.across else tile.width


def panels_of(matrices: np.ndarray, width: int) -> np.ndarray:
    """(group, steps..., output) as (group, panel, steps..., output), with zeros after the last output."""
    if spare := -matrices.shape[-1] % width:
        matrices = np.pad(matrices, [(0, 0)] * (matrices.ndim - 1) + [(0, spare)])
    return np.moveaxis(matrices.reshape(*matrices.shape[:-1], -1, width), -2, 1)


def multiply(
    backend: Launcher,
    x: Tensor,
    panels: Memory,
    window: Window,
    destination: Destination,
    tile: ItemTile,
    groups: Groups,
) -> Launch:
    """x is the first group's inputs. If the destination too is only the first group, all groups share one epilogue."""
    out = destination.out
    (n, _, out_height, out_width), (_, depth, height, width) = out.shape, x.shape
    (kh, kw), (image_step, _, row_step, column_step) = window.kernel, x.strides
    product = Product(groups.number, n * out_height * out_width, kh * kw * depth, groups.outputs)
    backend.require_short_loops(product.steps)
    checked = not window.stays_inside(height, width, out_height, out_width)
    flat = window.kernel == (1, 1) and not checked and x.shape[2:] == out.shape[2:] and x.pitch > 0
    if flat:
        column_step = x.pitch
    elif not checked and window.dilation[1] * column_step == depth:  # each row of the kernel is one run
        kw, depth = 1, kw * depth

    arguments, spacings, defines = backend.finishing(destination)
    arguments |= {
        "x": x, "image_step": image_step, "row_step": row_step, "column_step": column_step,
        "height": height, "width": width, "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1], "depth": depth,
        "weights": panels, "panels": ceil_div(groups.outputs, tile.width), "outputs": groups.outputs,
        "x_group_step": groups.x_step, "y_group_step": groups.y_step,
        "channel_group_step": groups.outputs if out.shape[1] > groups.outputs else 0,
        "pixels": product.pixels, "out_height": out_height, "out_width": out_width,
    }  # fmt: skip
    aligned = not any(step % 4 for step in (depth, x.offset, image_step, row_step, column_step, groups.x_step))
    defines |= vector_defines(tile.lanes, [*spacings, groups.outputs, groups.y_step]) | {
        "ROWS": tile.rows, "VECTORS": tile.vectors, "KERNEL_HEIGHT": kh, "KERNEL_WIDTH": kw,
        "CHECKED": checked, "FLAT": flat, "BY_FOURS": aligned and backend.variant.is_gpu and tile.lanes == 4,
    }  # fmt: skip
    if tile.across:
        split_steps = ceil_div(product.steps, tile.splits * SLICE) * SLICE
        arguments |= {"splits": tile.splits, "split_steps": split_steps, "y_split_step": groups.split_step}
        defines |= {"ACROSS": tile.across, "DOWN": tile.group // tile.across, "SLICE": SLICE}
        return Launch(source("staged_convolution"), tile.items(product), arguments, defines, tile.group, team=True)
    block = tile.rows if backend.variant.is_gpu else _block(product, tile, x.count, backend.device.compute_units)
    arguments |= {"block": block, "zeros": memory.constant(backend.device, np.zeros(depth if checked else 1))}
    return Launch(source("convolution"), tile._replace(rows=block).items(product), arguments, defines, tile.group)


def _block(product: Product, tile: ItemTile, input_count: int, cores: int) -> int:
    """The pixels of one item on a CPU: as many as stay in the cache, while every core has several items."""
    tiles, panels = ceil_div(product.pixels, tile.rows), product.groups * ceil_div(product.outputs, tile.width)
    inputs_a_tile = tile.rows * max(min(product.steps, input_count // product.pixels), 1)
    if product.steps * product.outputs > _BLOCK_INPUTS:  # the weights do not stay, and each block reads them all
        fitting = max(_BLOCK_INPUTS // inputs_a_tile, 10)
    else:
        fitting = max(_BLOCK_INPUTS // 16 // inputs_a_tile, 2)
    blocks = max(ceil_div(tiles, fitting), ceil_div(4 * cores, panels))
    return ceil_div(tiles, blocks) * tile.rows


def add_up_parts(backend: Launcher, label: str, parts: Tensor, destination: Destination) -> None:
    """`parts` holds several maps like the result, one after another along its first axis."""
    out = destination.out
    arguments, _, defines = backend.finishing(destination)
    arguments |= {"parts": parts, "splits": parts.shape[0] // out.shape[0]}
    arguments["part_step"] = parts.count // arguments["splits"]
    defines |= {"LANES": 1, "RAGGED": 0}
    backend.add(label, Launch(source("partial_sums"), out.count, arguments, defines, backend.variant.fine_group))
