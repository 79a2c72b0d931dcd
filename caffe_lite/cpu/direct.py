"""Convolution as a plain matrix product over the inputs where they lie: pointwise, direct and first-layer."""

from typing import Any, NamedTuple

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.epilogue import output_arguments, table_of
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import packer, panel_count, panels_of, to_bfloat16, zero_pixel
from caffe_lite.cpu.replay import ByRows, Launch, add_launch
from caffe_lite.cpu.sparse import FEWEST_PIXELS, Sparse, sparse_way
from caffe_lite.cpu.target import Tile, target
from caffe_lite.cpu.tiles import dense_tile, product_cost, stores_half
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem, always
from caffe_lite.ops.backend import CHANNELS_LAST, Backend
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.formula import Term
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Window
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div

_FEW_CHANNELS = 4  # up to this many, a whole window is gathered from any layout, as if it were one tap
_FEW_OUTPUTS = 3  # up to this many, vectors run along the inputs
_DOT_TILE = Tile(1, 1, (8,))
_DOT_COST = 1.5  # of a vector multiply-add in that tile, which loads for each
_PANEL_SHARE = 0.2  # of the level 2 cache
_ITEMS_A_THREAD = 8
_OWN_PIXELS = 80  # with so many, a thread's arithmetic hides reading all the weights, and maps stay with their cores
_MOST_ADDRESSES = 4096  # in a block


class _Blocking(NamedTuple):
    block: int  # pixels in an item
    band: int  # panels in an item
    by_band: bool  # whether threads divide the panels rather than the pixels


def _gathers(problem: Problem) -> bool:
    return problem.groups * problem.inputs <= _FEW_CHANNELS and not problem.has_prologue


def _dot_lanes(problem: Problem) -> int:
    """The widest vector that divides the inputs."""
    return min(problem.inputs & -problem.inputs, target().lanes)


def _tile_for(problem: Problem) -> Tile:
    is_dot = problem.outputs <= _FEW_OUTPUTS and _dot_lanes(problem) >= 4 and not _gathers(problem)
    return _DOT_TILE if is_dot else target().tile_for(problem.outputs)


def _pairing(backend: Backend, problem: Problem) -> str:
    """The bfloat16 dot product that it uses, if any."""
    is_wide = problem.inputs % 2 == 0 and min(problem.inputs // 2, problem.outputs) >= target().lanes
    suits = is_wide and problem.groups == 1 and not problem.has_prologue
    return target().bfloat16_dot if suits and backend.program.options.precision == "bfloat16" else ""


def _routine(backend: Backend, problem: Problem, half: bool) -> Kernel:
    tile, dot = _tile_for(problem), _pairing(backend, problem)
    if tile == _DOT_TILE:
        return kernel("dot_tile", lanes=_dot_lanes(problem))
    return dense_tile(tile, half and not dot, dot, _gathers(problem))


def foresee(backend: Backend, problem: Problem) -> None:
    tile = _tile_for(problem)
    kernel("convolution")
    packer(tile)
    sparse_way(problem, tile)
    for half in False, stores_half(backend, tile, 1):
        _routine(backend, problem, half)


def cost(problem: Problem) -> float:
    tile, steps = _tile_for(problem), problem.inputs * problem.taps
    if tile == _DOT_TILE:
        return _DOT_COST * problem.groups * problem.outputs * problem.pixels * steps / _dot_lanes(problem)
    return problem.groups * product_cost(tile, problem.pixels, steps, problem.outputs)


def _lower(backend: Backend, convolution: Convolution, tile: Tile) -> None:
    x, weights, window, epilogue, out, prologue, _keeps_ties = convolution
    problem = convolution.problem
    pixels, groups, gathers = problem.pixels, problem.groups, _gathers(problem)
    paired = bool(_pairing(backend, problem))
    if paired:
        x, weights = _paired_inputs(backend, x), backend.packed(weights, _paired_weights)
    half = not paired and stores_half(backend, tile, pixels)
    backend.program.uses_halves |= half or paired
    packed = backend.packed(weights, panels_of, groups, tile, half)
    sparse = sparse_way(problem, tile) if packed.are_finite and not (half or paired) else None
    source = (_gathered if gathers else _by_taps)(backend, x, weights.shape[1], window, problem)

    taps = source["kernel_height"] * source["kernel_width"]
    steps, panels = taps * source["depth"], panel_count(problem.outputs, tile)
    threads = backend.program.options.threads
    block, band, by_band = _blocking(tile, sparse, pixels, taps, steps, x.count, groups * panels, threads)
    arguments = output_arguments(backend, epilogue, out) | source | _prologue_arguments(prologue, x.shape[1]) | {
        "pixels": pixels, "out_height": out.shape[2], "out_width": out.shape[3], "by_band": int(by_band),
        "weights": packed.array, "groups": groups, "panels": panels, "lanes": tile.lanes, "panel_width": tile.width,
        "panel_bytes": packed.nbytes // (groups * panels), "tile": _routine(backend, problem, half),
        "slice_depth": 0 if gathers or tile == _DOT_TILE else _slice_depth(tile, steps),
    }  # fmt: skip

    by_rows = None
    if 2 * tile.heights[0] <= out.shape[3] <= _MOST_ADDRESSES:
        row_items, scratch = _items_of(out.shape[3], groups * panels, sparse, arguments)
        row_items["by_band"] = 0
        top, wraps = source["pad_top"], not gathers
        by_rows = ByRows(window.stride[0], top, window.extent[0], packed.array.size, row_items, scratch, wraps)
    items, scratch = _items_of(block, band, sparse, arguments)
    count = ceil_div(pixels, block) * ceil_div(groups * panels, band)
    item_cost = 2 * block * band * max(tile.width, tile.vectors * target().lanes) * (steps + 8)
    label = "first-layer" if gathers else "pointwise" if taps == 1 else "direct"
    launch = Launch(kernel("convolution"), count, item_cost, arguments | items, scratch, label, by_rows)
    add_launch(backend, launch, convolution.flops)


def _slice_depth(tile: Tile, steps: int) -> int:
    """A panel must stay in the cache while the tiles pass over it, and leave room for the next. Else it is cut up."""
    fitting = int(_PANEL_SHARE * target().cache_floats) // tile.width
    return fitting // 2 if steps > fitting else 0


def _by_taps(backend: Backend, x: Tensor, inputs: int, window: Window, problem: Problem) -> dict[str, Any]:
    """The arguments that say where the inputs lie: each tap reads a pixel's channels."""
    x = x if x.strides[1] == 1 else backend.channels_last(x)
    return _geometry(x, window) | {"depth": inputs, "group_skip": inputs, "offsets": []}


def _gathered(backend: Backend, x: Tensor, inputs: int, window: Window, problem: Problem) -> dict[str, Any]:
    """The same for few channels: one tap reads the whole window, from a copy that includes the padding."""
    if not window.stays_inside(*problem.size, *problem.out_size):
        padded = (*x.shape[:2], *window.reach(*problem.out_size))
        x = backend.pad(x, (0, 0, *window.pad), padded, CHANNELS_LAST if x.pitch else range(4))
    _, channel_step, row_step, column_step = x.strides
    (kh, kw), (dh, dw) = window.kernel, window.dilation
    taps = [i * dh * row_step + j * dw * column_step for i in range(kh) for j in range(kw)]
    offsets = [tap + channel * channel_step for tap in taps for channel in range(inputs)]
    reading = {"depth": len(offsets), "group_skip": inputs * channel_step, "offsets": offsets}
    return _geometry(x, Window((1, 1), window.stride)) | reading


def _geometry(x: Tensor, window: Window) -> dict[str, Any]:
    _, channels, height, width = x.shape
    image_step, _, row_step, column_step = x.strides
    return {
        "x": x, "height": height, "width": width, "row_mask": -1, "zeros": zero_pixel(channels),
        "image_step": 4 * (image_step - height * row_step), "row_step": 4 * row_step, "column_step": 4 * column_step,
        "kernel_height": window.kernel[0], "kernel_width": window.kernel[1],
        "row_stride": window.stride[0], "column_stride": window.stride[1],
        "pad_top": window.pad[0], "pad_left": window.pad[1],
        "row_gap": window.dilation[0], "column_gap": window.dilation[1],
    }  # fmt: skip


def _prologue_arguments(prologue: Epilogue | None, inputs: int) -> dict[str, Any]:
    if prologue is None:
        return {"apply_prologue": 0, "prologue": 0, "inputs": inputs, "prologue_pitch": 0}
    return {
        "apply_prologue": kernel("prologue", lanes=target().lanes_for(inputs)), "prologue": table_of(prologue, inputs),
        "inputs": inputs, "prologue_pitch": (ceil_div(inputs, LINE) | 1) * LINE,
    }  # fmt: skip


def _items_of(block: int, band: int, sparse: Sparse | None, arguments: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The arguments that depend on an item's size, and the floats of scratch that it needs."""
    addresses = block * arguments["kernel_height"] * arguments["kernel_width"]
    masks_at = _whole_lines(2 * addresses)
    items: dict[str, Any] = {"block": block, "band": band, "masks_at": 4 * masks_at}
    if sparse and block >= FEWEST_PIXELS:
        partial_at = masks_at + _whole_lines(2 * addresses * ceil_div(arguments["depth"], sparse.chunk))
        prologue_at = partial_at + _whole_lines(block * sparse.span * arguments["panel_width"])
        items |= {"find_nonzeros": sparse.find_nonzeros, "sparse_tile": sparse.tile}
        items |= {"span": sparse.span, "most_nonzeros": sparse.most_nonzeros}
    else:
        partial_at = masks_at
        prologue_at = partial_at + (_whole_lines(block * arguments["panel_width"]) if arguments["slice_depth"] else 0)
        items |= {"find_nonzeros": 0, "sparse_tile": 0, "span": 0, "most_nonzeros": 0}
    items |= {"partial_at": 4 * partial_at, "prologue_at": 4 * prologue_at}
    return items, prologue_at + block * arguments["prologue_pitch"]


def _whole_lines(count: int) -> int:
    return ceil_div(count, LINE) * LINE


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
    tile: Tile, sparse: Sparse | None, pixels: int, taps: int, steps: int, input_count: int, panels: int, threads: int
) -> _Blocking:
    """The larger operand is read once, by one thread; the smaller stays in the cache."""
    cache = target().cache_floats
    rows, span = tile.heights[0], sparse.span if sparse else 1
    weight_count = panels * tile.width * steps
    tiles = ceil_div(pixels, rows)
    wanted = _ITEMS_A_THREAD * threads if threads > 1 else 1
    by_band = weight_count > input_count and panels >= max(2, span) * threads and pixels < _OWN_PIXELS * threads
    if weight_count <= cache // 2 and not by_band:
        block_tiles = 4096 // (rows * steps)  # the inputs stay in level 1 while all the panels pass over them
        block_tiles = max(block_tiles, 96 // rows if sparse else 24 // rows)
    else:
        block_tiles = max(cache // 2 // (rows * min(steps, ceil_div(input_count, pixels))), 4)
    blocks = ceil_div(tiles, max(min(block_tiles, 128, _MOST_ADDRESSES // (taps * rows)), 1))
    if not by_band:
        blocks = min(ceil_div(blocks, threads) * threads, tiles)
    block = ceil_div(tiles, blocks) * rows
    bands = min(ceil_div(wanted, ceil_div(pixels, block)), panels)
    band = span if by_band else ceil_div(ceil_div(panels, bands), span) * span
    return _Blocking(min(block, pixels), band, by_band)


DIRECT = Algorithm("direct", always, lambda backend, problem: {_tile_for(problem): cost(problem)}, _lower)
