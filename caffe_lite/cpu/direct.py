"""Convolution as a plain matrix product over the inputs where they lie: pointwise, direct and first-layer."""

from typing import Any

import numpy as np

from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem, always
from caffe_lite.backend.base import CHANNELS_LAST, Backend
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import BFLOAT16, BYTES, FLOAT32, FLOATS, Types
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.blocking import MOST_ADDRESSES, Blocking, blocking, slice_depth
from caffe_lite.cpu.epilogue import output_arguments, table_of, tail_of
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import Panels, in_dtype, packer, panel_count, panels_of, spaced, zero_pixel
from caffe_lite.cpu.replay import ByRows, Launch, add_launch
from caffe_lite.cpu.sparse import FEWEST_PIXELS, Sparse, sparse_way
from caffe_lite.cpu.target import Tile, target
from caffe_lite.cpu.tiles import HALF_WEIGHTS, HALVES, dense_tile, gains_from_half_weights, product_cost
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.window import Window
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div, round_up

Arguments = dict[str, Any]  # kernels/convolution.py says what they mean

_FEW_CHANNELS = 4  # up to this many, a whole window is gathered from any layout, as if it were one tap
_FEW_OUTPUTS = 3  # up to this many, vectors run along the inputs
_DOT_TILE = Tile(1, 1, (8,))
_DOT_COST = 1.5  # of a vector multiply-add in that tile, which loads for each


def _gathers(problem: Problem) -> bool:
    return problem.groups * problem.inputs <= _FEW_CHANNELS and not problem.has_prologue


def _dot_lanes(problem: Problem) -> int:
    """The widest vector that divides the inputs."""
    return min(problem.inputs & -problem.inputs, target().lanes)


def _tile_for(problem: Problem) -> Tile:
    is_dot = problem.outputs <= _FEW_OUTPUTS and _dot_lanes(problem) >= 4 and not _gathers(problem)
    return _DOT_TILE if is_dot else target().tile_for(problem.outputs)


def _takes(backend: object, problem: Problem, tile: Tile) -> list[Types]:
    is_wide = min(problem.inputs // 2, problem.outputs) >= target().lanes
    if target().bfloat16_dot and is_wide and problem.groups == 1 and problem.inputs % 2 == 0:
        return [HALVES]
    return [HALF_WEIGHTS] if gains_from_half_weights(tile, problem.pixels) else []


def _routine(problem: Problem, types: Types) -> Kernel:
    tile = _tile_for(problem)
    if tile == _DOT_TILE:
        return kernel("dot_tile", lanes=_dot_lanes(problem))
    return dense_tile(tile, types, _gathers(problem))


def foresee(backend: Backend, problem: Problem) -> None:
    tile = _tile_for(problem)
    kernel("convolution")
    packer(tile)
    sparse_way(problem, tile)
    for types in FLOATS, *_takes(backend, problem._replace(out_size=(1, 1)), tile):
        if types.weights == problem.types.weights:
            _routine(problem, types)


def cost(problem: Problem) -> float:
    tile, steps = _tile_for(problem), problem.inputs * problem.taps
    if tile == _DOT_TILE:
        return _DOT_COST * problem.groups * problem.outputs * problem.pixels * steps / _dot_lanes(problem)
    return problem.groups * product_cost(tile, problem.pixels, steps, problem.outputs)


def _lower(backend: Backend, convolution: Convolution, tile: Tile) -> None:
    problem, window = convolution.problem, convolution.problem.window
    gathers = _gathers(problem)
    packed = _packed(backend, convolution, tile)
    sparse = sparse_way(problem, tile) if packed.are_finite and problem.types == FLOATS else None
    source = (_gathered if gathers else _by_taps)(backend, convolution.x, problem)
    taps = source["kernel_height"] * source["kernel_width"]
    steps = taps * source["depth"]
    group_panels = panel_count(problem.outputs, tile)
    panels = problem.groups * group_panels
    arguments = source | _prologue_arguments(convolution) | output_arguments(backend, convolution.destination)
    arguments |= {"pixels": problem.pixels, "out_height": problem.out_size[0], "out_width": problem.out_size[1]}
    arguments |= {
        "tile": _routine(problem, problem.types),
        "weights": packed.array,
        "groups": problem.groups,
        "panels": group_panels,
        "panel_bytes": packed.nbytes // panels,
        "panel_width": tile.width,
        "lanes": tile.lanes,
        "slice_depth": 0 if gathers or tile == _DOT_TILE else slice_depth(tile, steps),
    }

    by_rows = None
    out_width = problem.out_size[1]
    if 2 * tile.heights[0] <= out_width <= MOST_ADDRESSES:
        row_items, scratch = _items_of(Blocking(out_width, panels, False), sparse, arguments)
        rows = window.stride[0], source["pad_top"], window.extent[0]
        by_rows = ByRows(*rows, packed.array.size, row_items, scratch, wraps=not gathers)

    input_floats = convolution.x.count * BYTES[problem.types.inputs] // 4
    threads = backend.program.options.threads
    chosen = blocking(tile, sparse, problem.pixels, taps, steps, input_floats, panels, threads)
    items, scratch = _items_of(chosen, sparse, arguments)
    count = ceil_div(problem.pixels, chosen.block) * ceil_div(panels, chosen.band)
    item_cost = 2 * chosen.block * chosen.band * max(tile.width, tile.vectors * target().lanes) * (steps + 8)
    label = "first-layer" if gathers else "pointwise" if taps == 1 else "direct"
    launch = Launch(kernel("convolution"), count, item_cost, arguments | items, scratch, label, by_rows)
    add_launch(backend, launch, problem.flops)


def _packed(backend: Backend, convolution: Convolution, tile: Tile) -> Panels:
    problem = convolution.problem
    if problem.types == HALVES:
        return backend.packed(backend.packed(convolution.weights, _in_pairs), panels_of, 1, tile, FLOAT32)
    return backend.packed(convolution.weights, panels_of, problem.groups, tile, problem.types.weights)


def _in_pairs(weights: Weights) -> Weights:
    """Half as many inputs, whose words each hold two neighbours."""
    outputs, inputs = weights.shape[:2]
    pairs = weights.array.reshape(outputs, inputs // 2, 2, -1).swapaxes(2, 3)
    return Weights(in_dtype(np.ascontiguousarray(pairs), BFLOAT16, lanes=1).reshape(pairs.shape[:3]))


def _by_taps(backend: Backend, x: Tensor, problem: Problem) -> Arguments:
    """Where the inputs lie: each tap reads a pixel's channels."""
    x = x if x.strides[1] == 1 else backend.channels_last(x)
    words = problem.inputs * BYTES[problem.types.inputs] // 4
    return _geometry(x, problem.window) | {"depth": words, "group_skip": words, "offsets": []}


def _gathered(backend: Backend, x: Tensor, problem: Problem) -> Arguments:
    """The same for few channels: one tap reads the whole window, from a copy that includes the padding."""
    window = problem.window
    if not window.stays_inside(*problem.size, *problem.out_size):
        padded = (*x.shape[:2], *window.reach(*problem.out_size))
        x = backend.pad(x, (0, 0, *window.pad), padded, CHANNELS_LAST if x.pitch else range(4))
    _, channel_step, row_step, column_step = x.strides
    rows = [row * window.dilation[0] * row_step for row in range(window.kernel[0])]
    columns = [column * window.dilation[1] * column_step for column in range(window.kernel[1])]
    channels = [channel * channel_step for channel in range(problem.inputs)]
    offsets = [row + column + channel for row in rows for column in columns for channel in channels]
    reading = {"depth": len(offsets), "group_skip": problem.inputs * channel_step, "offsets": offsets}
    return _geometry(x, Window((1, 1), window.stride)) | reading


def _geometry(x: Tensor, window: Window) -> Arguments:
    _, channels, height, width = x.shape
    image_step, _, row_step, column_step = (stride * x.value_bytes for stride in x.strides)
    return {
        "x": x, "height": height, "width": width, "row_mask": -1, "zeros": zero_pixel(channels),
        "image_step": image_step - height * row_step, "row_step": row_step, "column_step": column_step,
        "kernel_height": window.kernel[0], "kernel_width": window.kernel[1],
        "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip


def _prologue_arguments(convolution: Convolution) -> Arguments:
    inputs, dtype = convolution.x.shape[1], convolution.problem.types.inputs
    if convolution.prologue is None and convolution.x.dtype == dtype:
        return dict.fromkeys(
            ["apply_prologue", "prologue_table", "prologue_tail", "inputs", "prologue_pitch", "prologue_pixel_bytes"], 0
        )
    pixel_bytes = 4 * spaced(inputs * BYTES[dtype] // 4)
    return {
        "apply_prologue": kernel("prologue", lanes=target().lanes_for(inputs)),
        "prologue_table": table_of(convolution.prologue, inputs) if convolution.prologue else 0,
        "prologue_tail": tail_of(Epilogue(), dtype),
        "inputs": inputs,
        "prologue_pitch": pixel_bytes // BYTES[dtype],
        "prologue_pixel_bytes": pixel_bytes,
    }


def _items_of(chosen: Blocking, sparse: Sparse | None, arguments: Arguments) -> tuple[Arguments, int]:
    """The arguments that depend on an item's size, and the floats of scratch that it needs."""
    block = chosen.block
    addresses = block * arguments["kernel_height"] * arguments["kernel_width"]
    items: Arguments = {"block": block, "band": chosen.band, "by_band": int(chosen.by_band)}
    if sparse and block >= FEWEST_PIXELS:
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
