"""Convolution as a plain matrix product over the inputs where they lie: pointwise, direct and first-layer."""

import numpy as np

from caffe_lite.backend.algorithms import FLOAT_MAPS, Algorithm, Convolution, Problem, always
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import BFLOAT16, BYTES, FLOAT32, FLOATS, INTEGERS, Types
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.blocking import MOST_ADDRESSES, Blocking, blocking, slice_depth
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.inputs import Arguments, gathers, input_arguments, words_a_tap
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import Panels, in_dtype, pack_panels, packer, panel_count, panels_of
from caffe_lite.cpu.replay import ByRows, Launch, add_launch
from caffe_lite.cpu.rounding import RoundedWeights, padded, rounded_weights, takes_bytes
from caffe_lite.cpu.sparse import FEWEST_PIXELS, Sparse, sparse_way
from caffe_lite.cpu.target import Tile, target
from caffe_lite.cpu.tiles import HALF_WEIGHTS, HALVES, dense_tile, gains_from_half_weights, product_cost
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div, round_up

_FEW_OUTPUTS = 3  # up to this many, vectors run along the inputs
_DOT_TILE = Tile(1, 1, (8,))
_DOT_COST = 1.5  # of a vector multiply-add in that tile, which loads for each
_UNFUSED_COST = 1.75  # of a dot product of bytes that takes three instructions


def _dot_lanes(problem: Problem) -> int:
    """The widest vector that divides a tap's words."""
    words = words_a_tap(problem)
    return min(words & -words, target().lanes)


def _tile_for(problem: Problem) -> Tile:
    is_dot = problem.outputs <= _FEW_OUTPUTS and _dot_lanes(problem) >= 4 and not gathers(problem)
    tile = _DOT_TILE if is_dot else target().tile_for(problem.outputs)
    if problem.types == INTEGERS and target().byte_dot == "pairs" and not is_dot:
        room = target().registers - tile.vectors - 3  # for an input, a product and the ones that add pairs
        return tile._replace(heights=tuple(height for height in tile.heights if height * tile.vectors <= room))
    return tile


def _takes(backend: object, problem: Problem, tile: Tile) -> list[Types]:
    is_wide = min(problem.inputs // 2, problem.outputs) >= target().lanes
    if target().bfloat16_dot and is_wide and problem.groups == 1 and problem.inputs % 2 == 0:
        return [HALVES, *takes_bytes(problem)]
    return [HALF_WEIGHTS] * gains_from_half_weights(tile, problem.pixels) + takes_bytes(problem)


def _routine(problem: Problem) -> Kernel:
    tile = _tile_for(problem)
    if tile == _DOT_TILE:
        byte_dot = target().byte_dot if problem.types == INTEGERS else ""
        return kernel("dot_tile", lanes=_dot_lanes(problem), byte_dot=byte_dot, maps=tuple(problem.maps))
    return dense_tile(tile, problem.types, gathers(problem), problem.maps)


def foresee(backend: Backend, problem: Problem) -> None:
    tile = _tile_for(problem)
    kernel("convolution")
    packer(tile)
    if problem.types == FLOATS:
        sparse_way(problem, tile)
    if problem.types in (FLOATS, *_takes(backend, problem._replace(out_size=(1, 1)), tile)):
        _routine(problem)


def cost(problem: Problem) -> float:
    tile, steps = _tile_for(problem), words_a_tap(problem) * problem.taps
    if problem.types == INTEGERS and target().byte_dot != "vnni":
        steps = int(_UNFUSED_COST * steps)
    if tile == _DOT_TILE:
        return _DOT_COST * problem.groups * problem.outputs * problem.pixels * steps / _dot_lanes(problem)
    return problem.groups * product_cost(tile, problem.pixels, steps, problem.outputs)


def _lower(backend: Backend, convolution: Convolution, _: Tile) -> None:
    problem, window = convolution.problem, convolution.problem.window
    tile = _tile_for(problem)
    packed = _packed(backend, convolution, tile)
    rounding = packed.rounding if isinstance(packed, RoundedWeights) else None
    can_skip = problem.types == FLOATS and isinstance(packed, Panels) and packed.are_finite
    sparse = sparse_way(problem, tile) if can_skip else None
    source = input_arguments(backend, convolution)
    taps = source["kernel_height"] * source["kernel_width"]
    steps = taps * source["depth"]
    group_panels = panel_count(problem.outputs, tile)
    panels = problem.groups * group_panels
    arguments = source | output_arguments(backend, convolution.destination, rounding)
    arguments |= {"pixels": problem.pixels, "out_height": problem.out_size[0], "out_width": problem.out_size[1]}
    arguments |= {
        "tile": _routine(problem),
        "weights": packed.array,
        "groups": problem.groups,
        "panels": group_panels,
        "panel_bytes": packed.nbytes // panels,
        "panel_width": tile.width,
        "lanes": tile.lanes,
    }
    depth = 0 if gathers(problem) or rounding or tile == _DOT_TILE else slice_depth(tile, steps)
    arguments |= {"slice_depth": depth, "partial_tile": _routine(problem._replace(maps=FLOAT_MAPS)) if depth else 0}

    by_rows = None
    out_width = problem.out_size[1]
    if 2 * tile.heights[0] <= out_width <= MOST_ADDRESSES:
        row_items, scratch = _items_of(Blocking(out_width, panels, False), sparse, arguments)
        rows = window.stride[0], source["pad_top"], window.extent[0]
        by_rows = ByRows(*rows, packed.array.size, row_items, scratch, wraps=not gathers(problem))

    input_floats = convolution.x.count * BYTES[problem.types.inputs] // 4
    threads = backend.program.options.threads
    chosen = blocking(tile, sparse, problem.pixels, taps, steps, input_floats, panels, threads)
    items, scratch = _items_of(chosen, sparse, arguments)
    count = ceil_div(problem.pixels, chosen.block) * ceil_div(panels, chosen.band)
    item_cost = 2 * chosen.block * chosen.band * max(tile.width, tile.vectors * target().lanes) * (steps + 8)
    label = "first-layer" if gathers(problem) else "pointwise" if taps == 1 else "direct"
    launch = Launch(kernel("convolution"), count, item_cost, arguments | items, scratch, label, by_rows)
    add_launch(backend, launch, problem.flops)


def _packed(backend: Backend, convolution: Convolution, tile: Tile) -> Panels | RoundedWeights:
    problem = convolution.problem
    if problem.types == INTEGERS:
        gap = problem.window.dilation[1] if gathers(problem) else 0
        return rounded_weights(backend, convolution, _panels_of_bytes, problem.groups, tile, gap)
    if problem.types == HALVES:
        return backend.packed(backend.packed(convolution.weights, _in_pairs), panels_of, 1, tile, FLOAT32)
    return backend.packed(convolution.weights, panels_of, problem.groups, tile, problem.types.weights)


def _in_pairs(weights: Weights) -> Weights:
    """Half as many inputs, whose words each hold two neighbours."""
    outputs, inputs = weights.shape[:2]
    pairs = weights.array.reshape(outputs, inputs // 2, 2, -1).swapaxes(2, 3)
    return Weights(in_dtype(np.ascontiguousarray(pairs), BFLOAT16, lanes=1).reshape(pairs.shape[:3]))


def _panels_of_bytes(weights: np.ndarray, groups: int, tile: Tile, gap: int) -> np.ndarray:
    """Each word holds four inputs. With a `gap` between columns, a row of the window is one run, and else a tap is."""
    by_tap = weights.reshape(*weights.shape, *(1,) * (4 - weights.ndim)).transpose(0, 2, 3, 1)
    if gap:
        outputs, rows, columns, inputs = by_tap.shape
        spread = np.zeros((outputs, rows, (columns - 1) * gap + 1, inputs), np.int8)
        spread[:, :, ::gap] = by_tap
        by_tap = spread.reshape(outputs, rows, -1)
    words = padded(by_tap, 4).reshape(len(weights), -1).view(np.float32)
    return pack_panels(words, groups, tile).array


def _items_of(chosen: Blocking, sparse: Sparse | None, arguments: Arguments) -> tuple[Arguments, int]:
    """The arguments that depend on an item's size, and the floats of scratch that it needs."""
    block = chosen.block
    addresses = block * arguments["kernel_height"] * arguments["kernel_width"]
    items: Arguments = {"block": block, "band": chosen.band, "by_band": int(chosen.by_band)}
    if sparse and block >= FEWEST_PIXELS and chosen.band >= sparse.span:
        masks = addresses * ceil_div(arguments["depth"], sparse.chunk)
        waiting_panels = sparse.span
        items |= {"find_nonzeros": sparse.find_nonzeros, "sparse_tile": sparse.tile}
        items |= {"span": sparse.span, "most_nonzeros": sparse.most_nonzeros}
    else:
        masks = 0
        waiting_panels = 1 if arguments["slice_depth"] else 0
        items |= {"find_nonzeros": 0, "sparse_tile": 0, "span": 0, "most_nonzeros": 0}
    masks_at = round_up(2 * addresses, LINE)  # an address or a mask takes two floats
    partial_at = masks_at + round_up(2 * masks, LINE)
    prologue_at = partial_at + round_up(block * waiting_panels * arguments["panel_width"], LINE)
    items |= {"masks_at": 4 * masks_at, "partial_at": 4 * partial_at, "prologue_at": 4 * prologue_at}
    return items, prologue_at + block * arguments["prologue_pixel_bytes"] // 4


DIRECT = Algorithm("direct", always, lambda backend, problem: {_tile_for(problem): cost(problem)}, _takes, _lower)
