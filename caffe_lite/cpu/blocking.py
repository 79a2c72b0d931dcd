"""How a direct convolution is cut into items, so that what each one reads again stays in the cache."""

from typing import NamedTuple

from caffe_lite.cpu.sparse import FEWEST_PIXELS, Sparse
from caffe_lite.cpu.target import Tile, target
from caffe_lite.support.shapes import ceil_div, round_up

MOST_ADDRESSES = 4096  # in a block

_MOST_TILES = 128  # in a block
_NEAR_INPUTS = 4096  # floats, which stay in level 1 while all the panels pass over them
_FEWEST_DENSE_PIXELS, _FEWEST_SPARSE_PIXELS = 24, 96
_PANEL_SHARE = 0.2  # of the level 2 cache
_ITEMS_A_THREAD = 8
_OWN_PIXELS = 80  # with so many, a thread's arithmetic hides reading all the weights, and maps stay with their cores


class Blocking(NamedTuple):
    block: int  # pixels in an item
    band: int  # panels in an item
    by_band: bool  # whether threads divide the panels rather than the pixels


def blocking(
    tile: Tile, sparse: Sparse | None, pixels: int, taps: int, steps: int, input_floats: int, panels: int, threads: int
) -> Blocking:
    """The larger operand is read once, by one thread; the smaller stays in the cache."""
    half_the_cache = target().cache_floats // 2
    rows = tile.heights[0]
    span = sparse.span if sparse else 1
    tiles = ceil_div(pixels, rows)
    weight_floats = panels * tile.width * steps
    by_band = weight_floats > input_floats and panels >= 2 * threads and pixels < _OWN_PIXELS * threads

    if weight_floats <= half_the_cache and not by_band:
        fewest = _FEWEST_SPARSE_PIXELS if sparse else _FEWEST_DENSE_PIXELS
        block_tiles = max(_NEAR_INPUTS // (rows * steps), fewest // rows)
    else:
        inputs_a_pixel = min(steps, ceil_div(input_floats, pixels))
        block_tiles = max(half_the_cache // (rows * inputs_a_pixel), 4)
    block_tiles = max(min(block_tiles, _MOST_TILES, MOST_ADDRESSES // (taps * rows)), 1)
    blocks = ceil_div(tiles, block_tiles)
    if not by_band:
        blocks = min(round_up(blocks, threads), tiles)
    block = ceil_div(tiles, blocks) * rows

    wanted_items = _ITEMS_A_THREAD * threads if threads > 1 else 1
    bands = min(ceil_div(wanted_items, ceil_div(pixels, block)), panels)
    band = _shared_band(panels, span, pixels, threads) if by_band else round_up(ceil_div(panels, bands), span)
    return Blocking(min(block, pixels), band, by_band)


def _shared_band(panels: int, span: int, pixels: int, threads: int) -> int:
    """Skipping zeros takes `span` panels at a time, which must not leave a thread idle."""
    bands = ceil_div(panels, span)
    is_even = bands % threads == 0 or bands >= _ITEMS_A_THREAD * threads // 2
    return span if pixels >= FEWEST_PIXELS and is_even else 1


def slice_depth(tile: Tile, steps: int) -> int:
    """A panel must stay in the cache while the tiles pass over it, and leave room for the next. Else it is cut up."""
    fitting = int(_PANEL_SHARE * target().cache_floats) // tile.width
    return fitting // 2 if steps > fitting else 0
