"""Convolution as a plain matrix product over runs of inputs: pointwise, direct and first-layer."""

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, panel_count, panels_of, to_bfloat16
from caffe_lite.cpu.recording import ByRows, Launch
from caffe_lite.cpu.target import Tile, target
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.ops.base import CHANNELS_LAST
from caffe_lite.ops.formula import Term

_FEW_CHANNELS = 4  # up to this many, planes are read where they lie instead of being interleaved first
_ITEMS_A_THREAD = 8
_HALF_BELOW_PIXELS = 64  # with more, a product does not wait for its weights
_SHORT_RUN = 7
_UNROLL = 4


def unrolling(steps: int) -> int:
    return 1 if steps % _UNROLL else _UNROLL


def stores_half(ops: Ops, tile: Tile, rows: int) -> bool:
    return ops.program.precision == "bfloat16" and rows <= _HALF_BELOW_PIXELS and tile.vectors % 2 == 0


def direct(ops: Ops, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> Launch:
    (n, channels, out_height, out_width), inputs, (kh, kw) = out.shape, weights.shape[1], window.kernel
    groups, (sh, sw), (dh, dw) = x.shape[1] // inputs, window.stride, window.dilation
    dot = target().bfloat16_dot if ops.program.precision == "bfloat16" else ""
    if dot and groups == 1 and inputs % 2 == 0 and min(inputs // 2, channels) >= target().lanes:
        x, weights, inputs = *_paired(ops, x, weights), inputs // 2
    else:
        dot = ""
    planar = x.shape[1] <= _FEW_CHANNELS and x.strides[3] == 1 and not x.pitch
    if not window.stays_inside(x.shape[2], x.shape[3], out_height, out_width):
        padded = (*x.shape[:2], *window.reach(out_height, out_width))
        x = ops.pad(x, (0, 0, *window.pad), padded, range(4) if planar else CHANNELS_LAST)
    elif not planar and x.strides[1] != 1:
        x = ops.channels_last(x)
    image_step, channel_step, row_step, column_step = x.strides

    taps = [i * dh * row_step + j * dw * column_step for i in range(kh) for j in range(kw)]
    runs, depth = ([c * channel_step + tap for c in range(inputs) for tap in taps], 1) if planar else (taps, inputs)
    if dw * column_step == depth:  # each row of the kernel is one run
        runs, depth = runs[::kw], depth * kw

    pixels, steps, tile = n * out_height * out_width, inputs * kh * kw, target().tile_for(channels // groups)
    half = not dot and stores_half(ops, tile, pixels)
    panels = panel_count(channels // groups, tile)
    block, band, by_band = _blocking(tile, pixels, steps, x.count, groups * panels, ops.program.threads)
    arguments = output_arguments(ops, epilogue, out) | {
        "x": x, "image_step": image_step, "row_step": sh * row_step, "column_step": sw * column_step,
        "group_step": inputs * channel_step, "weights": panels_of(weights, groups, tile, planar, half),
        "groups": groups, "panels": panels, "band": band, "block": block, "by_band": int(by_band), "pixels": pixels,
        "out_height": out_height, "out_width": out_width, "depth": depth, "run_count": len(runs), "runs": runs,
    }  # fmt: skip
    short = depth <= _SHORT_RUN and len(runs) > 1
    kernel = load_kernel(
        "convolution", lanes=tile.lanes, vectors=tile.vectors, heights=tile.heights, half=half, dot=dot,
        unroll=depth if short else unrolling(depth), short=short,
    )  # fmt: skip
    items = -(-pixels // block) * -(-groups * panels // band)
    cost = 2 * block * band * tile.vectors * target().lanes * (steps + 8)
    label = "first-layer" if planar else "pointwise" if kh == kw == 1 else "direct"
    row_items = {"block": out_width, "band": groups * panels, "by_band": 0}
    by_rows = ByRows(sh, 0, kh, channels * steps, row_items) if out_width >= 2 * tile.heights[0] else None
    return Launch(kernel, items, cost, arguments, 2 * block, label, by_rows)


def _paired(ops: Ops, x: Tensor, weights: Weights) -> tuple[Tensor, Weights]:
    """Half as many channels, whose words hold two bfloat16: one from each half of the true channels."""
    count = x.shape[1] // 2
    pairs = ops.empty((x.shape[0], count, *x.shape[2:]), CHANNELS_LAST)
    ops.map(lambda low, high: Term("pair", low, high), x.narrow(1, 0, count), x.narrow(1, count, count), out=pairs)

    def pair_up(w: np.ndarray) -> np.ndarray:
        return to_bfloat16(np.stack([w[:, :count], w[:, count:]], axis=-1), lanes=1).reshape(w[:, :count].shape)

    return pairs, weights.rearranged("paired", pair_up)


def _blocking(
    tile: Tile, pixels: int, steps: int, input_count: int, panels: int, threads: int
) -> tuple[int, int, bool]:
    """An item's pixels and panels, and whether threads divide the panels rather than the pixels.

    The larger operand is read once, by one thread; the smaller stays in the cache.
    """
    cache, rows = target().cache_floats, tile.heights[0]
    weight_count, tiles = panels * tile.width * steps, -(-pixels // rows)
    wanted = _ITEMS_A_THREAD * threads if threads > 1 else 1
    by_band = weight_count > input_count and panels >= 2 * threads
    if weight_count <= cache // 2 and not by_band:
        block_tiles = 4096 // (rows * steps)  # the inputs stay in level 1 while all the panels pass over them
    else:
        block_tiles = max(cache // 2 // (rows * min(steps, input_count // pixels)), 4)
    blocks = -(-tiles // min(max(block_tiles, 1), 128))
    if not by_band:
        blocks = min(-(-blocks // threads) * threads, tiles)
    block = -(-tiles // blocks) * rows
    bands = min(-(-wanted // -(-pixels // block)), panels)
    return min(block, pixels), 1 if by_band else -(-panels // bands), by_band
