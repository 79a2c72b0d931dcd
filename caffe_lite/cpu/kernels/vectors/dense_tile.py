"""The register tile that matrix products are made of: a few pixels by a few vectors of outputs."""

import math
from collections.abc import Callable

from caffe_lite.cpu.kernels.support import halves, quads
from caffe_lite.cpu.kernels.support.control import as_long_as, loop, when
from caffe_lite.cpu.kernels.support.epilogue import (
    Maps,
    Neighbours,
    Output,
    Sums,
    fetch_residual,
    finish,
    finish_integers,
    starting_sums,
    starts_of,
    store,
    zero_sums,
)
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import Block, Panels, load_weights, next_tile
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, integer, smaller

_LINE_BYTES = 64


def _multiply_add(dtype: str, dot: str) -> Callable[[Vector, Vector, Vector], Vector]:
    if dtype == "int8":
        return quads.Dot(dot)
    if dtype == "int16":
        return quads.fused_short_dot if dot == "vnni" else quads.short_dot
    return getattr(halves, dot) if dot else Vector.multiply_add


def build(
    lanes: int, vectors: int, heights: tuple[int, ...], dtype: str, dot: str, gathers: bool, maps: Maps
) -> Body:  # fmt: skip
    """`dtype` is that of the weights. `dot` names the instruction, if the inputs have that dtype too."""
    are_bytes = dtype == "int8"
    multiply_add = _multiply_add(dtype, dot)
    end = finish_integers if are_bytes else store if dtype == "int16" else finish
    unpacked_from = "float32" if dot else dtype
    step_words = lanes * vectors // (1 if unpacked_from == "float32" else 2)
    # Unrolled, a gathering tile spills its sums.
    unroll = 1 if gathers else 2 if dot and heights[0] * vectors > 16 else 4
    # In a turn of the loop: two tiles then fetch a whole panel. A first layer's few weights are in the cache.
    fetches = 0 if gathers else math.ceil(unroll * step_words / 32)

    def step(sums: Sums, inputs: list[Pointer], weights: Variable[Pointer]) -> None:
        factors = load_weights(weights.value, lanes, vectors, unpacked_from)
        weights.value += step_words
        for place, row_sums in zip(inputs, sums):
            x = place.splat(lanes)
            for total, factor in zip(row_sums, factors):
                total.value = multiply_add(x, factor, total.value)

    def resume(sums: Sums, pixels: list[Int], earlier: Pointer) -> None:
        for start, row_sums in zip(starts_of(pixels, earlier, vectors * lanes), sums):
            for v, total in enumerate(row_sums):
                total.value = (start + v * lanes).load(lanes)

    def multiply(block: Block, panels: Panels, output: Output) -> None:
        output = output.typed(maps)
        panel_words = block.taps * block.depth * step_words
        odd = block.depth % unroll
        # While the tiles pass over one panel, each fetches its share of the next from memory.
        fetch_bytes = smaller(
            integer(4 * unroll * step_words * heights[0] // max(fetches, 1)) // block.pixels + 1, _LINE_BYTES
        )

        def inputs_at(rows: list[Pointer], k: Int) -> list[Pointer]:
            if not gathers:
                return [row + k for row in rows]
            offset = block.offsets[k]
            return [row.bytes_later(offset) for row in rows]

        with loop(0, panels.panel_count) as panel:
            start = panels.weights + panel * panel_words
            ahead, done = Variable((start + panel_words).address), Variable(integer(0))
            channels = panels.channels(panel, lanes, vectors)

            def tile(height: int) -> None:
                def counted_from(first: Int | int) -> list[Int]:
                    if height > heights[-1]:
                        return Neighbours(first + done.value, height)
                    return [first + smaller(done.value + r, block.pixels - 1) for r in range(height)]

                pixels = counted_from(0)
                weights = Variable(start)
                if are_bytes:
                    sums = starting_sums(height, channels, lanes, output)
                else:
                    sums = zero_sums(height, vectors, lanes)
                    with when(panels.resumed.address.differs(0), likely=False):
                        resume(sums, pixels, panels.resumed)
                with loop(0, block.taps) as tap:
                    rows = [block.inputs(tap, pixel) for pixel in pixels]
                    with loop(0, odd) as k:
                        step(sums, inputs_at(rows, k), weights)
                    with loop(odd, block.depth, unroll) as k:
                        for _ in range(fetches):
                            ahead.value.as_pointer().prefetch(level=2)
                            ahead.value += fetch_bytes
                        for later in range(unroll):
                            step(sums, inputs_at(rows, k + later), weights)
                end(sums, counted_from(block.first_pixel), channels, output)

            with as_long_as(lambda: done.value < block.pixels):
                fetch_residual(block.first_pixel + done.value, heights[0], channels, output)
                rows_done = next_tile(heights, block.pixels - done.value, tile)
                done.value += rows_done

    return multiply
