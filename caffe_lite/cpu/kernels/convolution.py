"""Pointwise, direct and first-layer convolution. An item is a block of pixels times a band of weight panels.

This finds each block's inputs and picks its tile; `support/tile.py` says what a tile is given. Steps are in bytes.
The scratch holds the block's addresses, and from `masks_at`, `partial_at` and `prologue_at` on what those name.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats, Table, address, as_words, call, smaller
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import NO_OVERLAP

_SAMPLE = 8  # one pixel in so many is looked at first, so that dense inputs lose nothing


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: int, height: int, width: int, row_mask: int, image_step: int,
        row_step: int, column_step: int, zeros: int, kernel_height: int, kernel_width: int, row_stride: int,
        column_stride: int, pad_top: int, pad_left: int, row_gap: int, column_gap: int,
        pixels: int, out_height: int, out_width: int, block: int, band: int, by_band: int,
        weights: int, groups: int, group_skip: int, panels: int, panel_bytes: int, lanes: int, panel_width: int,
        depth: int, slice_depth: int, tile: int, find_nonzeros: int, sparse_tile: int, span: int, most_nonzeros: int,
        masks_at: int, partial_at: int, apply_prologue: int, prologue: int, inputs: int, prologue_pitch: int,
        prologue_at: int, y: int, pitch: int, residual: int, residual_pitch: int, epilogue: int, tail: int,
        channels: int, offsets: Table,
    ) -> None:  # fmt: skip
        """`most_nonzeros` is the most of a pixel's inputs that the sparse tile is the faster for, or 0.

        With a `slice_depth`, the dense tile takes so many steps of a panel at a time.
        """
        addresses, base, taps = as_words(scratch), address(scratch), kernel_height * kernel_width
        output = y, pitch, residual, residual_pitch, epilogue, tail, channels
        blocks, bands = (pixels + block - 1) // block, (groups * panels + band - 1) // band
        listed, is_sparse = -1, False
        while first < last:
            start = (first % blocks if by_band else first // bands) * block
            panel = (first // blocks if by_band else first % bands) * band
            count, stop = smaller(block, pixels - start), smaller(panel + band, groups * panels)
            first += 1

            done = count if start == listed else 0
            while done < count:  # a row of the output at a time
                line, column = (start + done) // out_width, (start + done) % out_width
                image, top = line // out_height, line % out_height * row_stride - pad_top
                end, tap = smaller(done + out_width - column, count), 0
                while tap < taps:
                    row = top + tap // kernel_width * row_gap
                    left = column * column_stride - pad_left + tap % kernel_width * column_gap
                    source = x + image * image_step + ((image * height + row) & row_mask) * row_step
                    row_width = width if 0 <= row < height else 0
                    index = done
                    while index < end:
                        inside = (left >= 0) & (left < row_width)
                        addresses[tap * count + index] = source + left * column_step if inside else zeros
                        index += 1
                        left += column_stride
                    tap += 1
                done = end

            if start != listed:
                listed, is_sparse = start, False
                if apply_prologue:
                    prepared = base + prologue_at, prologue_pitch, 0, 0, prologue, 0, inputs
                    call(apply_prologue, base, count, prepared)
                if most_nonzeros:
                    whole = base, taps, count, depth, 0, 0, start
                    sampled = (count + _SAMPLE - 1) // _SAMPLE
                    is_sparse = call(find_nonzeros, whole, _SAMPLE, base + masks_at) <= most_nonzeros * sampled
                    if is_sparse:
                        call(find_nonzeros, whole, 1, base + masks_at)

            while panel < stop:  # a group at a time
                group, within = panel // panels, panel % panels
                taken = smaller(stop - panel, panels - within)
                own, partial, skip = weights + panel * panel_bytes, base + partial_at, group * group_skip
                source_block = base, taps, count, depth, skip, offsets, start
                channel = group * (channels // groups) + within * panel_width
                last_vector = (group + 1) * (channels // groups) - lanes
                if is_sparse and taken >= span:
                    taken -= taken % span
                    own_panels = own, taken, channel, last_vector, 0
                    call(sparse_tile, source_block, own_panels, output, base + masks_at, partial)
                elif slice_depth:
                    taken, step, resumed = 1, 0, 0
                    while step < taps * depth:
                        steps = smaller(slice_depth, depth - step % depth)
                        sliced = base + 8 * (step // depth) * count, 1, count, steps, skip + step % depth, 0, start
                        own_slice = own + step * panel_bytes // (taps * depth)
                        step += steps
                        if step < taps * depth:
                            aside = partial - 4 * start * panel_width, panel_width, 0, 0, 0, 0, 0
                            call(tile, sliced, (own_slice, 1, 0, NO_OVERLAP, resumed), aside)
                        else:
                            call(tile, sliced, (own_slice, 1, channel, last_vector, resumed), output)
                        resumed = partial
                else:
                    call(tile, source_block, (own, taken, channel, last_vector, 0), output)
                panel += taken

    return run
