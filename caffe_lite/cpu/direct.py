"""Convolution as a plain matrix product over runs of inputs: pointwise, direct and first-layer."""

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, panel_count, panels_of, to_bfloat16
from caffe_lite.cpu.replay import ByRows, Launch, add_launch
from caffe_lite.cpu.target import Tile, target
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem, always
from caffe_lite.ops.backend import CHANNELS_LAST, Backend
from caffe_lite.ops.formula import Term
from caffe_lite.ops.tensor import Tensor
from caffe_lite.support.shapes import ceil_div

_FEW_CHANNELS = 4  # up to this many, planes are read where they lie instead of being interleaved first
_ITEMS_A_THREAD = 8
_HALF_BELOW_PIXELS = 64  # with more, a product does not wait for its weights
_SHORT_RUN = 7
_UNROLL = 4
_FETCH = 1.8  # a float of weights from memory, in vector multiply-adds; it can overlap with arithmetic


def unrolling(steps: int) -> int:
    return 1 if steps % _UNROLL else _UNROLL


def stores_half(backend: Backend, tile: Tile, rows: int) -> bool:
    return backend.program.options.precision == "bfloat16" and rows <= _HALF_BELOW_PIXELS and tile.vectors % 2 == 0


def product_cost(tile: Tile, rows: int, steps: int, outputs: int) -> float:
    """In the time of one vector multiply-add."""
    arithmetic = max(rows, tile.heights[-1]) / tile.lanes
    longer, shorter = (arithmetic, _FETCH) if arithmetic > _FETCH else (_FETCH, arithmetic)
    return steps * panel_count(outputs, tile) * tile.width * (longer + 0.3 * shorter)


def _costs(backend: Backend, problem: Problem) -> dict[Tile, float]:
    tile = target().tile_for(problem.outputs)
    return {tile: problem.groups * product_cost(tile, problem.pixels, problem.inputs * problem.taps, problem.outputs)}


def _lower(backend: Backend, convolution: Convolution, tile: Tile) -> None:
    x, weights, window, epilogue, out = convolution
    n, channels, out_height, out_width = out.shape
    (kh, kw), (sh, sw), _, (dh, dw) = window
    inputs = weights.shape[1]
    groups = x.shape[1] // inputs
    dot = target().bfloat16_dot if backend.program.options.precision == "bfloat16" else ""
    if dot and groups == 1 and inputs % 2 == 0 and min(inputs // 2, channels) >= target().lanes:
        x = _paired_inputs(backend, x)
        weights = backend.packed(weights, _paired_weights)
        inputs //= 2
    else:
        dot = ""
    planar = x.shape[1] <= _FEW_CHANNELS and x.strides[3] == 1 and not x.pitch
    if not window.stays_inside(x.shape[2], x.shape[3], out_height, out_width):
        padded = (*x.shape[:2], *window.reach(out_height, out_width))
        x = backend.pad(x, (0, 0, *window.pad), padded, range(4) if planar else CHANNELS_LAST)
    elif not planar and x.strides[1] != 1:
        x = backend.channels_last(x)
    image_step, channel_step, row_step, column_step = x.strides

    taps = [i * dh * row_step + j * dw * column_step for i in range(kh) for j in range(kw)]
    runs, depth = ([c * channel_step + tap for c in range(inputs) for tap in taps], 1) if planar else (taps, inputs)
    if dw * column_step == depth:  # each row of the kernel is one run
        runs, depth = runs[::kw], depth * kw

    pixels = n * out_height * out_width
    steps = inputs * kh * kw
    half = not dot and stores_half(backend, tile, pixels)
    panels = panel_count(channels // groups, tile)
    block, band, by_band = _blocking(tile, pixels, steps, x.count, groups * panels, backend.program.options.threads)
    arguments = output_arguments(backend, epilogue, out) | {
        "x": x, "image_step": image_step, "row_step": sh * row_step, "column_step": sw * column_step,
        "group_step": inputs * channel_step, "weights": backend.packed(weights, panels_of, groups, tile, planar, half),
        "groups": groups, "panels": panels, "band": band, "block": block, "by_band": int(by_band), "pixels": pixels,
        "out_height": out_height, "out_width": out_width, "depth": depth, "run_count": len(runs), "runs": runs,
    }  # fmt: skip
    short = depth <= _SHORT_RUN and len(runs) > 1
    kernel = load_kernel(
        "convolution", lanes=tile.lanes, vectors=tile.vectors, heights=tile.heights, half=half, dot=dot,
        unroll=depth if short else unrolling(depth), short=short,
    )  # fmt: skip
    items = ceil_div(pixels, block) * ceil_div(groups * panels, band)
    cost = 2 * block * band * tile.vectors * target().lanes * (steps + 8)
    label = "first-layer" if planar else "pointwise" if kh == kw == 1 else "direct"
    row_items = {"block": out_width, "band": groups * panels, "by_band": 0}
    by_rows = ByRows(sh, 0, kh, channels * steps, row_items) if out_width >= 2 * tile.heights[0] else None
    add_launch(backend, Launch(kernel, items, cost, arguments, 2 * block, label, by_rows), convolution.flops)


def _paired_inputs(backend: Backend, x: Tensor) -> Tensor:
    """Half as many channels, whose words hold two bfloat16: one from each half of the true channels."""
    count = x.shape[1] // 2
    pairs = backend.empty((x.shape[0], count, *x.shape[2:]), CHANNELS_LAST)
    halves = x.narrow(1, 0, count), x.narrow(1, count, count)
    return backend.map(lambda low, high: Term("pair", low, high), *halves, out=pairs)


def _paired_weights(weights: Weights) -> Weights:
    low, high = np.split(weights.array, 2, axis=1)
    return Weights(to_bfloat16(np.stack([low, high], axis=-1), lanes=1).reshape(low.shape))


def _blocking(
    tile: Tile, pixels: int, steps: int, input_count: int, panels: int, threads: int
) -> tuple[int, int, bool]:
    """An item's pixels and panels, and whether threads divide the panels rather than the pixels.

    The larger operand is read once, by one thread; the smaller stays in the cache.
    """
    cache = target().cache_floats
    rows = tile.heights[0]
    weight_count = panels * tile.width * steps
    tiles = ceil_div(pixels, rows)
    wanted = _ITEMS_A_THREAD * threads if threads > 1 else 1
    by_band = weight_count > input_count and panels >= 2 * threads
    if weight_count <= cache // 2 and not by_band:
        block_tiles = 4096 // (rows * steps)  # the inputs stay in level 1 while all the panels pass over them
    else:
        block_tiles = max(cache // 2 // (rows * min(steps, input_count // pixels)), 4)
    blocks = ceil_div(tiles, min(max(block_tiles, 1), 128))
    if not by_band:
        blocks = min(ceil_div(blocks, threads) * threads, tiles)
    block = ceil_div(tiles, blocks) * rows
    blocks = ceil_div(pixels, block)
    bands = min(ceil_div(wanted, blocks), panels)
    return min(block, pixels), 1 if by_band else ceil_div(panels, bands), by_band


DIRECT = Algorithm("direct", always, _costs, _lower)
