"""Winograd convolution: transform a block of tiles, multiply at each position, and transform back.

Transformed inputs and products are laid out as (position, tile, channel). When a few tiles meet many weights, a first
launch transforms them all into `shared`, and the threads of a second divide the weights instead of the tiles.
With a dilation, a tile takes every so many pixels, and its neighbours start at the pixels between. Steps are in floats.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats, address, as_words, call, helper, smaller
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import NO_OVERLAP


@helper
def _origin(tile: int, side: int, gap: int) -> int:
    """Along one axis, the first output of a tile."""
    return tile % gap + tile // gap * gap * side


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: int, x_pitch: int, height: int, width: int, inputs: int, zeros: int,
        pad_top: int, pad_left: int, row_gap: int, column_gap: int, out_height: int, out_width: int,
        tile_height: int, tile_width: int, down: int, across: int, positions: int, tiles: int, block: int,
        transforms: int, multiplies: int, shared: int, input_pitch: int, input_step: int, product_step: int,
        products_at: int, weights: int, groups: int, panels: int, panel_bytes: int, panel_width: int, band: int,
        transform_input: int, multiply: int, transform_output: int,
        y: int, pitch: int, residual: int, residual_pitch: int, epilogue: int, tail: int, channels: int,
    ) -> None:  # fmt: skip
        addresses, products = as_words(scratch), address(scratch) + 4 * products_at
        source = x, x_pitch, height, width, inputs, zeros, row_gap, column_gap
        output = y, pitch, residual, residual_pitch, epilogue, tail, channels
        blocks, bands, depth = (tiles + block - 1) // block, (groups * panels + band - 1) // band, inputs // groups
        while first < last:
            # An item is a block, a tile to transform, or one band of a block to multiply.
            index = first % blocks if multiplies else first // block
            start, count = index * block, smaller(block, tiles - index * block)
            transformed = products + 4 * positions * product_step
            tile, end_tile, panel, end_panel = start, start + count, 0, bands * band
            if shared:
                transformed = shared + 4 * index * positions * input_step
                tile, end_tile = first, first + transforms
                panel, end_panel = first // blocks * band, (first // blocks + multiplies) * band
            first += 1

            while tile < end_tile:
                top = _origin(tile // across % down, tile_height, row_gap) - pad_top
                left = _origin(tile % across, tile_width, column_gap) - pad_left
                target = transformed + 4 * (tile - start) * input_pitch
                call(transform_input, source, tile // across // down, top, left, target, input_step)
                tile += 1

            tile = 0
            while tile < count * multiplies:
                addresses[tile] = transformed + 4 * tile * input_pitch
                tile += 1
            while panel < end_panel:
                taken = smaller(band, groups * panels - panel)
                packed, position = weights + panel * positions * panel_bytes, 0
                while position < positions:
                    rows = addresses, 1, count, depth, position * input_step + panel // panels * depth, 0, 0
                    sums = products + 4 * position * product_step, band * panel_width, 0, 0, 0, 0, 0
                    call(multiply, rows, (packed + position * taken * panel_bytes, taken, 0, NO_OVERLAP, 0), sums)
                    position += 1
                tile, channel = start, panel * panel_width
                while tile < start + count:
                    top = _origin(tile // across % down, tile_height, row_gap)
                    left = _origin(tile % across, tile_width, column_gap)
                    own = products + 4 * (tile - start) * band * panel_width, product_step
                    place = tile // across // down, top, left, out_height, out_width, row_gap, column_gap
                    call(
                        transform_output, own, channel, smaller(taken * panel_width, channels - channel), place, output
                    )
                    tile += 1
                panel += band

    return run
