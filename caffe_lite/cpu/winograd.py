"""Winograd convolution for kernels of up to 7 taps a side, and the cost model that says when it pays."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem
from caffe_lite.backend.base import Backend
from caffe_lite.backend.tensor import Tensor
from caffe_lite.backend.winograd import IN_INTEGERS, INTEGER_EXCESS, transforms
from caffe_lite.core.dtypes import FLOATS, INTEGERS, DType, Types
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.cpu import direct
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import in_dtype, pack_panels, panel_count, spaced, zero_pixel
from caffe_lite.cpu.replay import Launch, add_launch, run_now
from caffe_lite.cpu.rounding import Rounding, rounded_weights, suits_winograd
from caffe_lite.cpu.target import Tile, target
from caffe_lite.cpu.tiles import HALF_WEIGHTS, dense_tile, gains_from_half_weights, product_cost, short_tile
from caffe_lite.ops.window import Pair
from caffe_lite.support.memory import aligned_empty
from caffe_lite.support.shapes import ceil_div, round_up

_TILE_SIDES = {2: (3, 5), 3: (2, 4, 5, 6), 4: (3, 4), 5: (2, 4), 6: (3,), 7: (2,)}  # by the kernel's side
_FEWEST_CHANNELS = 8
_HALF_POSITIONS = 16  # a larger tile's inverse transform magnifies the rounding of bfloat16 weights
_INTEGER_SIDE = 4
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


def _tile_count(problem: Problem, side: int) -> int:
    return problem.batch * math.prod(_tile_grid(problem, side))


def _positions(problem: Problem, side: int) -> int:
    return math.prod(tile_side + taps - 1 for tile_side, taps in zip(_tile_size(problem, side), problem.window.kernel))


def _depth(problem: Problem) -> int:
    """The words that a group's inputs are transformed into."""
    return problem.inputs // 2 if problem.types == INTEGERS else problem.inputs


def _cost(problem: Problem, side: int) -> float:
    words, outputs = problem.groups * _depth(problem), problem.groups * problem.outputs
    tile = target().tile_for(problem.outputs)
    tiles = _tile_count(problem, side)
    transforming = _TRANSFORM * (ceil_div(words, target().lanes_for(words)) + ceil_div(outputs, tile.lanes))
    multiplying = problem.groups * product_cost(tile, tiles, _depth(problem), problem.outputs)
    return _positions(problem, side) * (multiplying + tiles * transforming)


@functools.lru_cache(maxsize=1024)
def _promising_sides(enlarged: Problem) -> list[int]:
    """Those that beat the direct method on a large map. The others are never compiled."""
    sides = _TILE_SIDES[max(enlarged.window.kernel)]
    return [side for side in sides if _cost(enlarged, side) < direct.cost(enlarged)]


def _costs(backend: Backend, problem: Problem) -> dict[int, float]:
    """By the side of the output tile."""
    if problem.types == INTEGERS:
        return {_INTEGER_SIDE: _cost(problem, _INTEGER_SIDE)} if _takes_bytes(problem) else {}
    is_forced = backend.program.options.algorithm == WINOGRAD.name
    sides = _TILE_SIDES[max(problem.window.kernel)] if is_forced else _promising_sides(problem.enlarged)
    return {side: _cost(problem, side) for side in sides}


def _takes(backend: Backend, problem: Problem, side: int) -> list[Types]:
    is_small = _positions(problem, side) <= _HALF_POSITIONS
    gains = gains_from_half_weights(target().tile_for(problem.outputs), _tile_count(problem, side))
    return [HALF_WEIGHTS] * (is_small and gains) + [INTEGERS] * (side == _INTEGER_SIDE and _takes_bytes(problem))


def _takes_bytes(problem: Problem) -> bool:
    """It is exact, and so has the direct method's very answer."""
    has_room = suits_winograd((problem.outputs, problem.inputs, *problem.window.kernel))
    return has_room and problem.inputs % 2 == 0 and target().byte_dot in ("vnni", "pairs")


def _routines(problem: Problem, side: int) -> dict[str, Kernel]:
    are_integers = problem.types == INTEGERS
    vertical, horizontal = (
        [IN_INTEGERS] * 2 if are_integers else map(transforms, _tile_size(problem, side), problem.window.kernel)
    )
    input_lanes, tile = target().lanes_for(problem.groups * _depth(problem)), target().tile_for(problem.outputs)
    return {
        "transform_input": kernel(
            "winograd_input", lanes=input_lanes, vertical=vertical.input, horizontal=horizontal.input,
            dtype=problem.types.inputs,
        ),
        "multiply": short_tile(tile) if are_integers else dense_tile(tile, problem.types),
        "transform_output": kernel(
            "winograd_output", lanes=tile.lanes, vertical=vertical.output, horizontal=horizontal.output,
            excess=INTEGER_EXCESS if are_integers else 0, maps=tuple(problem.maps),
        ),
    }  # fmt: skip


def foresee(backend: Backend, problem: Problem) -> None:
    tile = target().tile_for(problem.outputs)
    for side in _costs(backend, problem) if _applies(backend, problem) else ():
        kernel("winograd")
        kernel("winograd_weights", lanes=tile.lanes, are_shorts=problem.types == INTEGERS)
        _routines(problem if problem.types == INTEGERS else problem._replace(types=FLOATS), side)


def _transformed(array: np.ndarray, filters: Sequence[np.ndarray], groups: int, tile: Tile, band: int) -> np.ndarray:
    """The filters' matrices are float32, or int32 if each word holds two int16."""
    vertical, horizontal = filters
    panels = groups * panel_count(len(array) // groups, tile)
    count, positions = array.shape[1] * tile.width, len(vertical) * len(horizontal)
    transformed = aligned_empty(panels * positions * count)
    arguments = {
        "packed": pack_panels(array, groups, tile).array, "transformed": transformed, "count": count,
        "panels": panels, "band": band, "vertical": vertical, "rows": len(vertical), "kernel_height": array.shape[2],
        "horizontal": horizontal, "columns": len(horizontal), "kernel_width": array.shape[3],
    }  # fmt: skip
    transform = kernel("winograd_weights", lanes=tile.lanes, are_shorts=vertical.dtype == np.int32)
    run_now(Launch(transform, panels, 32 * positions * count, arguments))
    return transformed


def _transform_weights(weights: Weights, groups: int, tile: Tile, band: int, size: Pair, dtype: DType) -> np.ndarray:
    filters = [np.array(transforms(*axis).filter, np.float32) for axis in zip(size, weights.shape[2:])]
    return in_dtype(_transformed(weights.array, filters, groups, tile, band), dtype, tile.lanes)


def _transform_bytes(weights: np.ndarray, groups: int, tile: Tile, band: int) -> np.ndarray:
    outputs, inputs = weights.shape[:2]
    pairs = np.empty((outputs, inputs // 2, 3, 3, 2), np.int16)
    pairs[..., 0], pairs[..., 1] = weights[:, 0::2], weights[:, 1::2]
    twice = np.array(IN_INTEGERS.filter, np.int16).repeat(2, axis=1).view(np.int32)
    return _transformed(pairs.view(np.float32)[..., 0], [twice, twice], groups, tile, band)


def _packed(
    backend: Backend, convolution: Convolution, side: int, tile: Tile, band: int
) -> tuple[np.ndarray, Rounding | None]:
    problem = convolution.problem
    if problem.types == INTEGERS:
        rounded = rounded_weights(backend, convolution, _transform_bytes, problem.groups, tile, band, centres=True)
        return rounded.array, rounded.rounding
    layout = problem.groups, tile, band, _tile_size(problem, side), problem.types.weights
    return backend.packed(convolution.weights, _transform_weights, *layout), None


def _blocking(tile: Tile, tiles: int, bands: int, weight_count: int, threads: int) -> tuple[int, bool]:
    """The tiles in a block, and whether a thread takes a block through all three steps."""
    # Each block of tiles reads all the weights, so large weights call for large blocks.
    block = tile.heights[0] * (3 if weight_count < target().cache_floats else 4 if weight_count < 1 << 20 else 10)
    blocks = ceil_div(tiles, block)
    fused = blocks >= 4 * threads or threads == 1 or (weight_count < target().cache_floats and tiles >= 8 * threads)
    if fused:
        blocks = round_up(blocks, threads)
    elif blocks * bands < 4 * threads:  # so few items must divide evenly
        blocks = min(round_up(blocks, threads // math.gcd(bands, threads)), ceil_div(tiles, tile.heights[-1]))
    return ceil_div(tiles, blocks), fused


def _input_arguments(x: Tensor, problem: Problem, encoding: Encoding | None) -> dict[str, Any]:
    _, inputs, height, width = x.shape
    row_gap, column_gap = problem.window.dilation
    sizes = {"x_pitch": x.pitch, "height": height, "width": width, "inputs": inputs}
    return {"x": x, **sizes, "zeros": zero_pixel(inputs, encoding), "row_gap": row_gap, "column_gap": column_gap}


def _grid_arguments(problem: Problem, side: int) -> dict[str, Any]:
    names = "out_height", "out_width", "pad_top", "pad_left", "tile_height", "tile_width", "down", "across"
    pairs = *problem.out_size, *problem.window.pad, *_tile_size(problem, side), *_tile_grid(problem, side)
    return dict(zip(names, pairs), tiles=_tile_count(problem, side), positions=_positions(problem, side))


def _lower(backend: Backend, convolution: Convolution, side: int) -> None:
    """kernels/winograd.py says what the arguments mean."""
    problem, x = convolution.problem, backend.channels_last(convolution.x)
    depth = _depth(problem)
    inputs, channels = problem.groups * depth, problem.groups * problem.outputs
    tiles, positions = _tile_count(problem, side), _positions(problem, side)
    tile = target().tile_for(problem.outputs)
    panels = panel_count(problem.outputs, tile)
    band = min(max(32 // tile.width, 1), panels) if problem.groups == 1 else 1
    bands = ceil_div(problem.groups * panels, band)
    block, fused = _blocking(tile, tiles, bands, positions * depth * channels, backend.program.options.threads)
    blocks = ceil_div(tiles, block)

    packed, rounding = _packed(backend, convolution, side, tile, band)
    input_pitch = spaced(inputs) if inputs % 256 == 0 else inputs
    input_step = spaced(block * input_pitch)
    product_step = spaced(block * band * tile.width)
    products_at = spaced(2 * block)
    arguments = _input_arguments(x, problem, convolution.encoding) | _grid_arguments(problem, side)
    arguments |= {
        "block": block, "band": band, "transforms": 1, "multiplies": 1,
        "shared": 0 if fused else backend.empty((blocks, positions, input_step)),
        "input_pitch": input_pitch, "input_step": input_step, "product_step": product_step, "products_at": products_at,
    }  # fmt: skip
    arguments |= {
        "weights": packed,
        "groups": problem.groups,
        "panels": panels,
        "panel_width": tile.width,
        "depth": depth,
    }
    arguments["panel_bytes"] = packed.nbytes // (problem.groups * panels * positions)
    arguments |= _routines(problem, side) | output_arguments(backend, convolution.destination, rounding)

    convolve, scratch = kernel("winograd"), products_at + positions * product_step
    block_cost = 2 * block * positions * (depth + _TRANSFORM) * (channels + _TRANSFORM)
    label = f"winograd F({side},{max(problem.window.kernel)})"
    if fused:
        launch = Launch(convolve, blocks, block_cost, arguments, scratch + positions * input_step, label)
    else:
        tile_cost = 2 * _TRANSFORM * positions * inputs
        add_launch(backend, Launch(convolve, tiles, tile_cost, arguments | {"multiplies": 0}, label=label))
        launch = Launch(convolve, blocks * bands, block_cost / bands, arguments | {"transforms": 0}, scratch, label)
    add_launch(backend, launch, problem.flops)


WINOGRAD = Algorithm("winograd", _applies, _costs, _takes, _lower, breaks_ties=True)
