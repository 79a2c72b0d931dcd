"""Winograd convolution for kernels from 2x2 to 7x7, and the cost model that says when it pays."""

import math

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.direct import stores_half, unrolling
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, pack_panels, panel_count, to_bfloat16
from caffe_lite.cpu.recording import Launch, run_now
from caffe_lite.cpu.target import Tile, target
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.ops.winograd import transforms
from caffe_lite.support.memory import LINE, aligned_empty

_TILE_SIDES = {2: (3, 5), 3: (2, 4, 5, 6), 4: (3, 4), 5: (2, 4), 6: (3,), 7: (2,)}  # by the kernel's side
_FEWEST_CHANNELS = 8
_HALF_POSITIONS = 16  # a larger tile's inverse transform magnifies the rounding of bfloat16 weights

# The cost model, in the time of one vector multiply-add.
_TRANSFORM = 8  # one position of one vector, either way
_FETCH = 1.8  # a float of weights from memory, which can overlap with arithmetic


def _tile_count(shape: tuple[int, ...], side: int) -> int:
    return shape[0] * -(-shape[2] // side) * -(-shape[3] // side)


def _product_cost(tile: Tile, rows: int, steps: int, outputs: int) -> float:
    arithmetic = max(rows, tile.heights[-1]) / tile.lanes
    longer, shorter = (arithmetic, _FETCH) if arithmetic > _FETCH else (_FETCH, arithmetic)
    return steps * panel_count(outputs, tile) * tile.width * (longer + 0.3 * shorter)


def direct_cost(inputs: int, kernel: int, out_shape: tuple[int, ...]) -> float:
    return _product_cost(target().tile_for(out_shape[1]), _tile_count(out_shape, 1), inputs * kernel**2, out_shape[1])


def best_side(inputs: int, kernel: int, out_shape: tuple[int, ...]) -> tuple[float, int]:
    """The cost of the output tile that should be fastest, and its side."""
    outputs, options = out_shape[1], [(math.inf, 0)]
    if min(inputs, outputs) >= _FEWEST_CHANNELS:
        tile = target().tile_for(outputs)
        transforming = _TRANSFORM * (-(-inputs // target().lanes_for(inputs)) + -(-outputs // tile.lanes))
        for side in _TILE_SIDES.get(kernel, ()):
            tiles, positions = _tile_count(out_shape, side), (side + kernel - 1) ** 2
            options.append((positions * (_product_cost(tile, tiles, inputs, outputs) + tiles * transforming), side))
    return min(options)


def _transform_weights(array: np.ndarray, side: int, tile: Tile, band: int, half: bool) -> np.ndarray:
    kernel, panels, count = array.shape[2], panel_count(len(array), tile), array.shape[1] * tile.width
    matrix = np.array(transforms(side, kernel).filter, np.float32)
    transformed = aligned_empty(panels * len(matrix) ** 2 * count)
    arguments = {
        "packed": pack_panels(array, 1, tile), "transformed": transformed, "matrix": matrix, "side": len(matrix),
        "count": count, "panels": panels, "band": band,
    }  # fmt: skip
    spread = load_kernel("winograd_weights", lanes=tile.lanes, kernel=kernel)
    run_now(Launch(spread, panels, 32 * len(matrix) ** 2 * count, arguments))
    return to_bfloat16(transformed, tile.lanes) if half else transformed


def _spaced(count: int) -> int:
    """An odd number of cache lines, so that positions do not compete for the same sets."""
    return (-(-count // LINE) | 1) * LINE


def winograd(
    ops: Ops, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, side: int
) -> list[Launch]:
    (_, channels, out_height, out_width), (_, inputs, height, width) = out.shape, x.shape
    x, tile, threads = ops.channels_last(x), target().tile_for(channels), ops.program.threads
    matrices, tiles = transforms(side, window.kernel[0]), _tile_count(out.shape, side)
    positions, panels, rows = len(matrices.input) ** 2, panel_count(channels, tile), tile.heights[0]
    band = min(max(32 // tile.width, 1), panels)

    # Each block of tiles reads all the weights, so large weights call for large blocks.
    weight_count = positions * inputs * channels
    block = rows * (2 if weight_count < target().cache_floats else 4 if weight_count < 1 << 20 else 10)
    blocks = -(-tiles // block)
    fused = blocks >= 4 * threads or threads == 1
    if fused:
        blocks = -(-blocks // threads) * threads
    block = -(-tiles // blocks)
    blocks = -(-tiles // block)

    half = positions <= _HALF_POSITIONS and stores_half(ops, tile, tiles)
    input_step, product_step = _spaced(block * inputs), _spaced(block * band * tile.width)
    key = "winograd", side, tile, band, half
    arguments = output_arguments(ops, epilogue, out) | {
        "x": x, "x_pitch": x.pitch, "height": height, "map_width": width, "inputs": inputs,
        "zeros": aligned_empty(inputs, zeroed=True), "pad_top": window.pad[0], "pad_left": window.pad[1],
        "out_height": out_height, "out_width": out_width, "tiles": tiles, "block": block,
        "transforms": 1, "multiplies": 1, "shared": 0 if fused else ops.empty((blocks, positions, input_step)),
        "input_step": input_step, "product_step": product_step, "panels": panels, "band": band,
        "weights": weights.derive(key, lambda array: _transform_weights(array, side, tile, band, half)),
    }  # fmt: skip
    kernel = load_kernel(
        "winograd", lanes=tile.lanes, vector_count=tile.vectors, heights=tile.heights, half=half,
        input_lanes=target().lanes_for(inputs), unroll=unrolling(inputs),
        forward=matrices.input, inverse=matrices.output,
    )  # fmt: skip
    bands, block_cost = -(-panels // band), 2 * block * positions * (inputs + _TRANSFORM) * (channels + _TRANSFORM)
    label = f"winograd F({side},{window.kernel[0]})"
    if fused:
        return [Launch(kernel, blocks, block_cost, arguments, positions * (input_step + product_step), label)]
    return [
        Launch(kernel, tiles, 2 * _TRANSFORM * positions * inputs, arguments | {"multiplies": 0}, 0, label),
        Launch(
            kernel, blocks * bands, block_cost / bands, arguments | {"transforms": 0}, positions * product_step, label
        ),
    ]
