"""Pointwise, direct and first-layer convolution: one tile over runs of inputs that need no bounds checks.

An item is a block of pixels times a band of weight panels. `runs` has the offset of each run from a pixel's window.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats, Table
from caffe_lite.cpu.kernels.support.tile import Output, PanelReader, finish, next_tile, steps_a_fetch, zero_sums
from caffe_lite.cpu.kernels.support.vector import WORD, Int, Pointer, at, generated, loop, smaller


def build(lanes: int, vectors: int, heights: tuple[int, ...], half: bool, dot: str, unroll: int, short: bool) -> Body:
    """A run's length is a multiple of `unroll`, or, if `short`, just that."""
    width, tallest = lanes * vectors, heights[0]
    fetch_steps = steps_a_fetch(width)
    step_words = width // 2 if half else width

    @generated
    def note_window(scratch: Pointer, index: Int, offset: Int) -> None:
        scratch.to(WORD)[index] = offset

    @generated
    def multiply(
        x: Pointer, scratch: Pointer, start: Int, done: Int, count: Int, reduction: tuple[Pointer, Int, Int],
        weights: tuple[Pointer, Pointer, Int], channel: Int, last_channel: Int, output: Output,
    ) -> Int:  # fmt: skip
        runs, run_count, depth = reduction
        channels = [smaller(channel + v * lanes, last_channel) for v in range(vectors)]

        def tile(height: int) -> None:
            rows = [smaller(done + r, count - 1) if height == heights[-1] else done + r for r in range(height)]
            windows = [x + scratch.to(WORD)[row] for row in rows]
            sums, reader = zero_sums(height, vectors, lanes), PanelReader(*weights, half, dot)
            with loop(0, run_count) as run:
                if short:
                    reader.steps(sums, windows, runs[run], unroll)
                else:
                    reader.accumulate(sums, windows, runs[run], runs[run] + depth, unroll)
            finish(sums, [start + row for row in rows], channels, output)

        return next_tile(heights, count - done, tile)

    def run(
        first: int, last: int, scratch: Floats, x: Floats, image_step: int, row_step: int, column_step: int,
        group_step: int, weights: Floats, groups: int, panels: int, band: int, block: int, by_band: int,
        pixels: int, out_height: int, out_width: int, y: Floats, pitch: int, residual: Floats, residual_pitch: int,
        epilogue: Floats, channels: int, depth: int, run_count: int, runs: Table,
    ) -> None:  # fmt: skip
        output, reduction = (y, pitch, residual, residual_pitch, epilogue, channels), (runs, run_count, depth)
        blocks, bands = (pixels + block - 1) // block, (groups * panels + band - 1) // band
        steps, group_channels = run_count * depth, channels // groups
        for item in range(first, last):
            start = (item % blocks if by_band else item // bands) * block
            first_panel = (item // blocks if by_band else item % bands) * band
            count = min(block, pixels - start)
            column, row, image = start % out_width, start // out_width % out_height, start // out_width // out_height
            for index in range(count):
                note_window(scratch, index, image * image_step + row * row_step + column * column_step)
                column += 1
                if column == out_width:
                    column, row = 0, row + 1
                    if row == out_height:
                        row, image = 0, image + 1
            ahead_words = min(fetch_steps * step_words * tallest // count + 1, 16)
            group, within = first_panel // panels, first_panel % panels
            for panel in range(first_panel, min(first_panel + band, groups * panels)):
                source, packed = at(x, group * group_step), at(weights, panel * steps * step_words)
                channel, last_channel = group * group_channels + within * width, (group + 1) * group_channels - lanes
                done, ahead = 0, steps * step_words
                while done < count:
                    reader = packed, at(packed, ahead), 4 * ahead_words
                    done += multiply(
                        source, scratch, start, done, count, reduction, reader, channel, last_channel, output
                    )
                    ahead += steps * ahead_words // fetch_steps
                within += 1
                if within == panels:
                    group, within = group + 1, 0

    return run
