"""Winograd convolution for kernels of up to 7 taps a side, and the cost model that says when it pays."""

import functools
import math

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu import direct
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import pack_panels, panel_count, to_bfloat16, zero_pixel
from caffe_lite.cpu.replay import Launch, add_launch, run_now
from caffe_lite.cpu.target import Tile, target
from caffe_lite.cpu.tiles import dense_tile, product_cost, stores_half
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.window import Pair
from caffe_lite.ops.winograd import transforms
from caffe_lite.support.memory import LINE, aligned_empty
from caffe_lite.support.shapes import ceil_div

_TILE_SIDES = {2: (3, 5), 3: (2, 4, 5, 6), 4: (3, 4), 5: (2, 4), 6: (3,), 7: (2,)}  # by the kernel's side
_FEWEST_CHANNELS = 8
_HALF_POSITIONS = 16  # a larger tile's inverse transform magnifies the rounding of bfloat16 weights
_TRANSFORM = 8  # one position of one vector, either way, in vector multiply-adds


def _applies(backend: Backend, problem: Problem) -> bool:
    height, width = problem.window.kernel
    is_square_or_a_line = max(height, width) in _TILE_SIDES and (height == width or 1 in (height, width))
    is_wide = min(problem.inputs, problem.outputs) >= _FEWEST_CHANNELS
    fills_panels = problem.groups == 1 or problem.outputs % target().tile_for(problem.outputs).width == 0
    return is_square_or_a_line and is_wide and fills_panels and problem.window.stride == (1, 1)


def _tile_size(problem: Problem, side: int) -> Pair:
    height, width = problem.window.kernel
    return side if height > 1 else 1, side if width > 1 else 1


def _tile_grid(problem: Problem, side: int) -> list[int]:
    """The tiles down and across one image."""
    axes = zip(problem.out_size, _tile_size(problem, side), problem.window.dilation)
    return [ceil_div(size, tile_side * gap) * gap for size, tile_side, gap in axes]


def _positions(problem: Problem, side: int) -> int:
    return math.prod(tile_side + taps - 1 for tile_side, taps in zip(_tile_size(problem, side), problem.window.kernel))


def _cost(problem: Problem, side: int) -> float:
    inputs, outputs = problem.groups * problem.inputs, problem.groups * problem.outputs
    tile = target().tile_for(problem.outputs)
    tiles = problem.batch * math.prod(_tile_grid(problem, side))
    transforming = _TRANSFORM * (ceil_div(inputs, target().lanes_for(inputs)) + ceil_div(outputs, tile.lanes))
    multiplying = problem.groups * product_cost(tile, tiles, problem.inputs, problem.outputs)
    return _positions(problem, side) * (multiplying + tiles * transforming)


@functools.lru_cache(maxsize=1024)
def _promising_sides(enlarged: Problem) -> list[int]:
    """Those that beat the direct method on a large map. The others are never compiled."""
    sides = _TILE_SIDES[max(enlarged.window.kernel)]
    return [side for side in sides if _cost(enlarged, side) < direct.cost(enlarged)]


def _costs(backend: Backend, problem: Problem) -> dict[int, float]:
    """By the side of the output tile."""
    is_forced = backend.program.options.algorithm == WINOGRAD.name
    sides = _TILE_SIDES[max(problem.window.kernel)] if is_forced else _promising_sides(problem.enlarged)
    return {side: _cost(problem, side) for side in sides}


def _transforming_routines(problem: Problem, side: int) -> tuple[Kernel, Kernel]:
    vertical, horizontal = map(transforms, _tile_size(problem, side), problem.window.kernel)
    input_lanes = target().lanes_for(problem.groups * problem.inputs)
    lanes = target().tile_for(problem.outputs).lanes
    return (
        kernel("winograd_input", lanes=input_lanes, vertical=vertical.input, horizontal=horizontal.input),
        kernel("winograd_output", lanes=lanes, vertical=vertical.output, horizontal=horizontal.output),
    )


def foresee(backend: Backend, problem: Problem) -> None:
    tile = target().tile_for(problem.outputs)
    for side in _costs(backend, problem) if _applies(backend, problem) else ():
        kernel("winograd")
        kernel("winograd_weights", lanes=tile.lanes)
        _transforming_routines(problem, side)
        dense_tile(tile)


def _transform_weights(weights: Weights, groups: int, size: Pair, tile: Tile, band: int, half: bool) -> np.ndarray:
    array = weights.array
    vertical, horizontal = (np.array(transforms(*axis).filter, np.float32) for axis in zip(size, array.shape[2:]))
    panels = groups * panel_count(len(array) // groups, tile)
    count, positions = array.shape[1] * tile.width, len(vertical) * len(horizontal)
    transformed = aligned_empty(panels * positions * count)
    arguments = {
        "packed": pack_panels(array, groups, tile).array, "transformed": transformed, "count": count,
        "panels": panels, "band": band, "vertical": vertical, "rows": len(vertical), "kernel_height": array.shape[2],
        "horizontal": horizontal, "columns": len(horizontal), "kernel_width": array.shape[3],
    }  # fmt: skip
    run_now(Launch(kernel("winograd_weights", lanes=tile.lanes), panels, 32 * positions * count, arguments))
    return to_bfloat16(transformed, tile.lanes) if half else transformed


def _spaced(count: int) -> int:
    """An odd number of cache lines, so that neighbours do not compete for the same sets."""
    return (ceil_div(count, LINE) | 1) * LINE


def _blocking(tile: Tile, tiles: int, weight_count: int, threads: int) -> tuple[int, bool]:
    """The tiles in a block, and whether a thread takes a block through all three steps."""
    # Each block of tiles reads all the weights, so large weights call for large blocks.
    block = tile.heights[0] * (2 if weight_count < target().cache_floats else 4 if weight_count < 1 << 20 else 10)
    blocks = ceil_div(tiles, block)
    fused = blocks >= 4 * threads or threads == 1
    if fused:
        blocks = ceil_div(blocks, threads) * threads
    return ceil_div(tiles, blocks), fused


def _lower(backend: Backend, convolution: Convolution, side: int) -> None:
    x, weights, window, epilogue, out, _prologue, _keeps_ties = convolution
    x, problem = backend.channels_last(x), convolution.problem
    n, channels, out_height, out_width = out.shape
    _, inputs, height, width = x.shape
    size, (down, across), positions = _tile_size(problem, side), _tile_grid(problem, side), _positions(problem, side)
    tiles = n * down * across
    tile = target().tile_for(problem.outputs)
    panels = panel_count(problem.outputs, tile)
    band = min(max(32 // tile.width, 1), panels) if problem.groups == 1 else 1
    block, fused = _blocking(tile, tiles, positions * problem.inputs * channels, backend.program.options.threads)
    blocks, bands = ceil_div(tiles, block), ceil_div(problem.groups * panels, band)

    half = positions <= _HALF_POSITIONS and stores_half(backend, tile, tiles)
    backend.program.uses_halves |= half
    packed = backend.packed(weights, _transform_weights, problem.groups, size, tile, band, half)
    input_pitch = _spaced(inputs) if inputs % 256 == 0 else inputs
    input_step, product_step = _spaced(block * input_pitch), _spaced(block * band * tile.width)
    transform_input, transform_output = _transforming_routines(problem, side)
    products_at = _spaced(2 * block)
    arguments = output_arguments(backend, epilogue, out) | {
        "x": x, "x_pitch": x.pitch, "height": height, "width": width, "inputs": inputs, "zeros": zero_pixel(inputs),
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
        "out_height": out_height, "out_width": out_width, "tile_height": size[0], "tile_width": size[1],
        "down": down, "across": across, "positions": positions, "tiles": tiles, "block": block,
        "transforms": 1, "multiplies": 1, "shared": 0 if fused else backend.empty((blocks, positions, input_step)),
        "input_pitch": input_pitch, "input_step": input_step, "product_step": product_step, "products_at": products_at,
        "weights": packed, "groups": problem.groups, "panels": panels, "panel_width": tile.width, "band": band,
        "panel_bytes": packed.nbytes // (problem.groups * panels * positions),
        "transform_input": transform_input, "multiply": dense_tile(tile, half), "transform_output": transform_output,
    }  # fmt: skip
    convolve, scratch = kernel("winograd"), products_at + positions * product_step
    block_cost = 2 * block * positions * (problem.inputs + _TRANSFORM) * (channels + _TRANSFORM)
    label = f"winograd F({side},{max(window.kernel)})"
    if fused:
        launch = Launch(convolve, blocks, block_cost, arguments, scratch + positions * input_step, label)
    else:
        transforming = Launch(convolve, tiles, 2 * _TRANSFORM * positions * inputs, arguments | {"multiplies": 0})
        add_launch(backend, transforming._replace(label=label))
        launch = Launch(convolve, blocks * bands, block_cost / bands, arguments | {"transforms": 0}, scratch, label)
    add_launch(backend, launch, convolution.flops)


WINOGRAD = Algorithm("winograd", _applies, _costs, _lower, breaks_ties=True)
