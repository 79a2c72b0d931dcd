"""Winograd convolution: transform a block of tiles, multiply at each position, and transform back.

Transformed inputs and products are laid out as (position, tile, channel). When a few tiles meet many weights, a first
launch transforms them all into `shared`, and the threads of a second divide the weights instead of the tiles.
With a dilation, a tile takes every so many pixels, and its neighbours start at the pixels between. Steps are in floats.
"""

from __future__ import annotations

from typing import NamedTuple

from caffe_lite.cpu.kernels.support.plain import Floats, Output, address, as_words, call, helper, smaller
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import NO_OVERLAP


class Input(NamedTuple):
    """As `winograd_input` takes it."""

    x: int
    x_pitch: int
    height: int
    width: int
    inputs: int
    zeros: int
    row_gap: int
    column_gap: int


class Grid(NamedTuple):
    """How tiles cover the output."""

    out_height: int
    out_width: int
    pad_top: int
    pad_left: int
    tile_height: int
    tile_width: int
    down: int  # tiles, in each image
    across: int
    tiles: int  # in all
    positions: int  # in a transformed tile


class Items(NamedTuple):
    """An item is a block; or with `shared`, a tile to transform or one band of a block to multiply."""

    block: int  # tiles
    band: int  # panels
    shared: int
    transforms: int  # 1 or 0
    multiplies: int
    input_pitch: int  # from tile to tile
    input_step: int  # from position to position
    product_step: int
    products_at: int  # in the scratch


class Product(NamedTuple):
    weights: int
    groups: int
    panels: int  # of each group
    panel_bytes: int
    panel_width: int
    depth: int  # the words of each group's inputs


class Routines(NamedTuple):
    transform_input: int
    multiply: int
    transform_output: int


@helper
def _origin(tile: int, side: int, gap: int) -> int:
    """Along one axis, the first output of a tile."""
    return tile % gap + tile // gap * gap * side


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, source: Input, grid: Grid, items: Items, product: Product,
        routines: Routines, output: Output,
    ) -> None:  # fmt: skip
        addresses = as_words(scratch)
        products = address(scratch) + 4 * items.products_at
        all_panels = product.groups * product.panels
        band_width = items.band * product.panel_width
        blocks = (grid.tiles + items.block - 1) // items.block
        while first < last:
            index = first % blocks if items.multiplies else first // items.block
            start = index * items.block
            count = smaller(items.block, grid.tiles - start)
            transformed = products + 4 * grid.positions * items.product_step
            tile, end_tile = start, start + count
            panel, end_panel = 0, all_panels
            if items.shared:
                transformed = items.shared + 4 * index * grid.positions * items.input_step
                tile, end_tile = first, first + items.transforms
                panel = first // blocks * items.band
                end_panel = panel + items.multiplies * items.band
            first += 1

            while tile < end_tile:
                image = tile // grid.across // grid.down
                top = _origin(tile // grid.across % grid.down, grid.tile_height, source.row_gap) - grid.pad_top
                left = _origin(tile % grid.across, grid.tile_width, source.column_gap) - grid.pad_left
                target = transformed + 4 * (tile - start) * items.input_pitch
                call(routines.transform_input, source, image, top, left, target, items.input_step)
                tile += 1

            tile = 0
            while tile < count * items.multiplies:
                addresses[tile] = transformed + 4 * tile * items.input_pitch
                tile += 1

            while panel < end_panel:
                taken = smaller(items.band, all_panels - panel)
                position = 0
                while position < grid.positions:
                    skip = 4 * (position * items.input_step + panel // product.panels * product.depth)
                    block = addresses, 1, count, product.depth, skip, 0, 0
                    weights = product.weights + (panel * grid.positions + position * taken) * product.panel_bytes
                    sums = products + 4 * position * items.product_step, band_width, 0, 0, 0, 0, 0
                    call(routines.multiply, block, (weights, taken, 0, NO_OVERLAP, 0), sums)
                    position += 1

                channel = panel * product.panel_width
                channels = smaller(taken * product.panel_width, output.channels - channel)
                tile = start
                while tile < start + count:
                    image = tile // grid.across // grid.down
                    top = _origin(tile // grid.across % grid.down, grid.tile_height, source.row_gap)
                    left = _origin(tile % grid.across, grid.tile_width, source.column_gap)
                    own = products + 4 * (tile - start) * band_width, items.product_step
                    place = image, top, left, grid.out_height, grid.out_width, source.row_gap, source.column_gap
                    call(routines.transform_output, own, channel, channels, place, output)
                    tile += 1
                panel += items.band

    return run
