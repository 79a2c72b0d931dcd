"""Winograd convolution for kernels from 2x2 to 7x7, and the cost model that says when it pays."""

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.direct import product_cost, stores_half, unrolling
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, pack_panels, panel_count, to_bfloat16, zero_pixel
from caffe_lite.cpu.replay import Launch, add_launch, run_now
from caffe_lite.cpu.target import Tile, target
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.winograd import transforms
from caffe_lite.support.memory import LINE, aligned_empty
from caffe_lite.support.shapes import ceil_div

_TILE_SIDES = {2: (3, 5), 3: (2, 4, 5, 6), 4: (3, 4), 5: (2, 4), 6: (3,), 7: (2,)}  # by the kernel's side
_FEWEST_CHANNELS = 8
_HALF_POSITIONS = 16  # a larger tile's inverse transform magnifies the rounding of bfloat16 weights
_TRANSFORM = 8  # one position of one vector, either way, in vector multiply-adds


def _tile_count(batch: int, size: tuple[int, ...], side: int) -> int:
    return batch * ceil_div(size[0], side) * ceil_div(size[1], side)


def _applies(backend: Backend, problem: Problem) -> bool:
    is_wide = min(problem.inputs, problem.outputs) >= _FEWEST_CHANNELS
    return is_wide and problem.window.kernel[0] in _TILE_SIDES and problem.suits_winograd


def _costs(backend: Backend, problem: Problem) -> dict[int, float]:
    """By the side of the output tile."""
    inputs, outputs = problem.inputs, problem.outputs
    kernel = problem.window.kernel[0]
    tile = target().tile_for(outputs)
    transforming = _TRANSFORM * (ceil_div(inputs, target().lanes_for(inputs)) + ceil_div(outputs, tile.lanes))
    costs = {}
    for side in _TILE_SIDES[kernel]:
        tiles = _tile_count(problem.batch, problem.out_size, side)
        costs[side] = (side + kernel - 1) ** 2 * (product_cost(tile, tiles, inputs, outputs) + tiles * transforming)
    return costs


def _transform_weights(weights: Weights, side: int, tile: Tile, band: int, half: bool) -> np.ndarray:
    array = weights.array
    kernel = array.shape[2]
    panels = panel_count(len(array), tile)
    count = array.shape[1] * tile.width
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
    return (ceil_div(count, LINE) | 1) * LINE


def _lower(backend: Backend, convolution: Convolution, side: int) -> None:
    x, weights, window, epilogue, out = convolution
    x = backend.channels_last(x)
    n, channels, out_height, out_width = out.shape
    _, inputs, height, width = x.shape
    threads = backend.program.options.threads
    matrices = transforms(side, window.kernel[0])
    positions = len(matrices.input) ** 2
    tiles = _tile_count(n, out.shape[2:], side)
    tile = target().tile_for(channels)
    panels = panel_count(channels, tile)
    rows = tile.heights[0]
    band = min(max(32 // tile.width, 1), panels)

    # Each block of tiles reads all the weights, so large weights call for large blocks.
    weight_count = positions * inputs * channels
    block = rows * (2 if weight_count < target().cache_floats else 4 if weight_count < 1 << 20 else 10)
    blocks = ceil_div(tiles, block)
    fused = blocks >= 4 * threads or threads == 1
    if fused:
        blocks = ceil_div(blocks, threads) * threads
    block = ceil_div(tiles, blocks)
    blocks = ceil_div(tiles, block)

    half = positions <= _HALF_POSITIONS and stores_half(backend, tile, tiles)
    input_step, product_step = _spaced(block * inputs), _spaced(block * band * tile.width)
    arguments = output_arguments(backend, epilogue, out) | {
        "x": x, "x_pitch": x.pitch, "height": height, "map_width": width, "inputs": inputs,
        "zeros": zero_pixel(inputs), "pad_top": window.pad[0], "pad_left": window.pad[1],
        "out_height": out_height, "out_width": out_width, "tiles": tiles, "block": block,
        "transforms": 1, "multiplies": 1, "shared": 0 if fused else backend.empty((blocks, positions, input_step)),
        "input_step": input_step, "product_step": product_step, "panels": panels, "band": band,
        "weights": backend.packed(weights, _transform_weights, side, tile, band, half),
    }  # fmt: skip
    kernel = load_kernel(
        "winograd", lanes=tile.lanes, vector_count=tile.vectors, heights=tile.heights, half=half,
        input_lanes=target().lanes_for(inputs), unroll=unrolling(inputs),
        forward=matrices.input, inverse=matrices.output,
    )  # fmt: skip
    bands = ceil_div(panels, band)
    block_cost = 2 * block * positions * (inputs + _TRANSFORM) * (channels + _TRANSFORM)
    label = f"winograd F({side},{window.kernel[0]})"
    if fused:
        launch = Launch(kernel, blocks, block_cost, arguments, positions * (input_step + product_step), label)
    else:
        transforming = Launch(kernel, tiles, 2 * _TRANSFORM * positions * inputs, arguments | {"multiplies": 0})
        add_launch(backend, transforming._replace(label=label))
        multiplying = arguments | {"transforms": 0}
        launch = Launch(kernel, blocks * bands, block_cost / bands, multiplying, positions * product_step, label)
    add_launch(backend, launch, convolution.flops)


WINOGRAD = Algorithm("winograd", _applies, _costs, _lower)
