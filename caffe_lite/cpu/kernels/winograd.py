"""Winograd convolution: transform a block of tiles, multiply at each position, and transform back.

Transformed inputs and products are laid out as (position, tile, channel). When a few tiles meet many weights, a first
launch transforms them all into `shared`, and the threads of a second divide the weights instead of the tiles.
"""

from __future__ import annotations

from collections.abc import Sequence

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.tile import Output, PanelReader, finish, next_tile, steps_a_fetch, zero_sums
from caffe_lite.cpu.kernels.support.transform import Matrix, transform
from caffe_lite.cpu.kernels.support.vector import (
    Int,
    Pointer,
    Variable,
    at,
    choose,
    generated,
    local_floats,
    local_ints,
    loop,
    smaller,
    vectors,
)


def build(
    lanes: int,
    input_lanes: int,
    unroll: int,
    vector_count: int,
    heights: Sequence[int],
    half: bool,
    forward: Matrix,
    inverse: Matrix,
) -> Body:
    side, tile_side, width, tallest = len(forward), len(inverse), lanes * vector_count, heights[0]
    fetch_steps = steps_a_fetch(width)
    positions, step_words = side * side, width // 2 if half else width

    @generated
    def transform_input(
        source: tuple[Pointer, Int, Int, Int, Int, Pointer], image: Int, top: Int, left: Int, target: Pointer, step: Int
    ) -> None:
        x, pitch, height, map_width, inputs, zeros = source
        addresses, halfway = local_ints(positions), local_floats(positions * input_lanes)
        with loop(0, side) as i:
            row = x + ((image * height + top + i) * map_width + left) * pitch
            for k in range(side):
                inside = (top + i >= 0) & (top + i < height) & (left + k >= 0) & (left + k < map_width)
                addresses[i * side + k] = choose(inside, row + k * pitch, zeros).address
        with vectors(inputs, input_lanes) as channel:
            with loop(0, side) as j:
                column = [(addresses[j + i * side].as_pointer() + channel).load(input_lanes) for i in range(side)]
                for k, value in enumerate(transform(forward, column)):
                    (halfway + (j + k * side) * input_lanes).store(value)
            with loop(0, side) as i:
                values = [(halfway + (i * side + j) * input_lanes).load(input_lanes) for j in range(side)]
                for k, value in enumerate(transform(forward, values)):
                    (target + (i * side + k) * step + channel).store(value)

    @generated
    def multiply(
        source: Pointer, inputs: Int, left: Int, weights: tuple[Pointer, Pointer, Int], target: Pointer, pitch: Int
    ) -> Int:
        def tile(height: int) -> None:
            rows = [smaller(left - 1, r) if height == heights[-1] else r for r in range(height)]
            sums = zero_sums(height, vector_count, lanes)
            PanelReader(*weights, half).accumulate(sums, [source + inputs * row for row in rows], 0, inputs, unroll)
            for row, totals in zip(rows, sums):
                for v, total in enumerate(totals):
                    (target + pitch * row + v * lanes).store(total.value)

        return next_tile(heights, left, tile)

    @generated
    def transform_output(
        products: Pointer, step: Int, first_channel: Int, channel_count: Int,
        pixel: Int, rows: Int, columns: Int, out_width: Int, output: Output,
    ) -> None:  # fmt: skip
        halfway = local_floats(tile_side * side * lanes)
        with loop(0, channel_count, lanes) as offset:
            with loop(0, side) as j:
                column = [(products + (j + i * side) * step + offset).load(lanes) for i in range(side)]
                for k, value in enumerate(transform(inverse, column)):
                    (halfway + (j + k * side) * lanes).store(value)
            with loop(0, rows) as i:
                values = transform(inverse, [(halfway + (i * side + j) * lanes).load(lanes) for j in range(side)])
                # Columns past the map land on its last one, whose own value is stored after theirs.
                pixels = [pixel + i * out_width + smaller(columns - 1, j) for j in range(tile_side)]
                channel = smaller(first_channel + offset, output[-1] - lanes)
                finish([[Variable(value)] for value in values[::-1]], pixels[::-1], [channel], output)

    def run(
        first: int, last: int, scratch: Floats, x: Floats, x_pitch: int, height: int, map_width: int, inputs: int,
        zeros: Floats, pad_top: int, pad_left: int, out_height: int, out_width: int, tiles: int, block: int,
        transforms: int, multiplies: int, shared: Floats, input_step: int, product_step: int,
        weights: Floats, panels: int, band: int,
        y: Floats, pitch: int, residual: Floats, residual_pitch: int, epilogue: Floats, channels: int,
    ) -> None:  # fmt: skip
        output, source = (
            (y, pitch, residual, residual_pitch, epilogue, channels),
            (x, x_pitch, height, map_width, inputs, zeros),
        )
        across, down = (out_width + tile_side - 1) // tile_side, (out_height + tile_side - 1) // tile_side
        blocks, bands, panel_words = (tiles + block - 1) // block, (panels + band - 1) // band, inputs * step_words
        for item in range(first, last):
            # An item is a block, a tile to transform, or one band of a block to multiply.
            index = item // block if not multiplies else item % blocks
            start, count = index * block, min(block, tiles - index * block)
            transformed = at(scratch, positions * product_step)
            first_tile, end_tile, first_band, end_band = start, start + count, 0, bands
            if not (transforms and multiplies):
                transformed = at(shared, index * positions * input_step)
                first_tile, end_tile = item, item + transforms
                first_band, end_band = item // blocks, item // blocks + multiplies
            for tile in range(first_tile, end_tile):
                top, left = tile // across % down * tile_side - pad_top, tile % across * tile_side - pad_left
                transform_input(
                    source, tile // across // down, top, left, at(transformed, (tile - start) * inputs), input_step
                )
            ahead_words = min(fetch_steps * step_words * tallest // count + 1, 16)
            for b in range(first_band, end_band):
                taken = min(band, panels - b * band)
                packed = at(weights, b * band * positions * panel_words)
                for position in range(positions):
                    for panel in range(taken):
                        done, ahead = 0, panel_words
                        while done < count:
                            rows = at(transformed, position * input_step + done * inputs)
                            target = at(scratch, position * product_step + (done * band + panel) * width)
                            reader = packed, at(packed, ahead), 4 * ahead_words
                            done += multiply(rows, inputs, count - done, reader, target, band * width)
                            ahead += inputs * ahead_words // fetch_steps
                        packed = at(packed, panel_words)
                for tile in range(start, start + count):
                    top, left = tile // across % down * tile_side, tile % across * tile_side
                    pixel = (tile // across // down * out_height + top) * out_width + left
                    transform_output(
                        at(scratch, (tile - start) * band * width), product_step,
                        b * band * width, min(taken * width, channels - b * band * width),
                        pixel, min(tile_side, out_height - top), out_width - left, out_width, output,
                    )  # fmt: skip

    return run
