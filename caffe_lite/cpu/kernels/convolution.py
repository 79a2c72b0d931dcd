"""Pointwise, direct and first-layer convolution. An item is a block of pixels times a band of weight panels.

This finds each block's inputs and picks its tile; `support/tile.py` says what a tile is given. Steps are in bytes.
The scratch holds the block's addresses, and from `masks_at`, `partial_at` and `prologue_at` on what those name.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from caffe_lite.cpu.kernels.support.plain import Floats, Ints, Output, Table, address, as_words, call, helper, smaller
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import NO_OVERLAP

_SAMPLE = 8  # one pixel in so many is looked at first, so that dense inputs lose nothing


class Input(NamedTuple):
    x: int
    height: int
    width: int
    row_mask: int  # -1, unless x is a ring of rows
    image_step: int  # beyond the image's rows
    row_step: int
    column_step: int
    zeros: int  # a pixel that stands for padding


class Window(NamedTuple):
    kernel_height: int
    kernel_width: int
    row_stride: int
    column_stride: int
    pad_top: int
    pad_left: int
    row_gap: int
    column_gap: int


class Items(NamedTuple):
    pixels: int
    out_height: int
    out_width: int
    block: int  # pixels in an item
    band: int  # panels in an item
    by_band: int  # whether neighbouring items share their panels, and not their pixels


class Product(NamedTuple):
    tile: int
    weights: int
    groups: int
    group_skip: int  # between the inputs of two groups
    panels: int  # of each group
    panel_bytes: int
    panel_width: int
    lanes: int
    depth: int  # the words that each tap reads
    slice_depth: int  # if not 0, the tile takes so many of those at a time
    partial_tile: int  # for all slices but the last
    partial_at: int


class Skipping(NamedTuple):
    find_nonzeros: int
    sparse_tile: int
    span: int  # panels at a time
    most_nonzeros: int  # of a pixel's inputs, for the sparse tile to be the faster; 0 if it never is
    masks_at: int


class Prologue(NamedTuple):
    apply_prologue: int  # 0 if there is none
    prologue_table: int
    inputs: int
    prologue_pitch: int
    prologue_pixel_bytes: int
    prologue_at: int


@helper
def _list_inputs(addresses: Ints, start: int, count: int, source: Input, window: Window, items: Items) -> None:
    """Where each tap reads, for `count` pixels from `start` on. It goes a row of the output at a time."""
    done = 0
    while done < count:
        line = (start + done) // items.out_width
        column = (start + done) % items.out_width
        image = line // items.out_height
        top = line % items.out_height * window.row_stride - window.pad_top
        end = smaller(done + items.out_width - column, count)
        tap, kernel_row, kernel_column = 0, 0, 0
        while kernel_row < window.kernel_height:
            row = top + kernel_row * window.row_gap
            left = column * window.column_stride - window.pad_left + kernel_column * window.column_gap
            ring_row = (image * source.height + row) & source.row_mask
            row_start = source.x + image * source.image_step + ring_row * source.row_step
            row_width = source.width if 0 <= row < source.height else 0
            index = done
            while index < end:
                inside = (left >= 0) & (left < row_width)
                addresses[tap * count + index] = row_start + left * source.column_step if inside else source.zeros
                index += 1
                left += window.column_stride
            tap += 1
            kernel_column += 1
            if kernel_column == window.kernel_width:
                kernel_row, kernel_column = kernel_row + 1, 0
        done = end


@helper
def _multiply_in_slices(block: Any, panel: Any, product: Product, output: Output) -> None:
    """For one panel that is larger than the cache. Its sums wait in the scratch between slices."""
    base, taps, count, depth, skip, _, start = block
    weights, _, channel, last_vector, _ = panel
    partial = base + product.partial_at
    aside = partial - 4 * start * product.panel_width, product.panel_width, 0, 0, 0, 0, 0
    step, resumed = 0, 0
    while step < taps * depth:
        steps = smaller(product.slice_depth, depth - step % depth)
        sliced = base + 8 * (step // depth) * count, 1, count, steps, skip + 4 * (step % depth), 0, start
        own = weights + step * product.panel_bytes // (taps * depth)
        step += steps
        if step < taps * depth:
            call(product.partial_tile, sliced, (own, 1, 0, NO_OVERLAP, resumed), aside)
        else:
            call(product.tile, sliced, (own, 1, channel, last_vector, resumed), output)
        resumed = partial


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, source: Input, window: Window, items: Items, product: Product,
        skipping: Skipping, prologue: Prologue, output: Output, offsets: Table,
    ) -> None:  # fmt: skip
        base = address(scratch)
        masks = base + skipping.masks_at
        taps = window.kernel_height * window.kernel_width
        all_panels = product.groups * product.panels
        group_channels = output.channels // product.groups
        blocks = (items.pixels + items.block - 1) // items.block
        bands = (all_panels + items.band - 1) // items.band
        listed, is_sparse = -1, False
        while first < last:
            start = (first % blocks if items.by_band else first // bands) * items.block
            panel = (first // blocks if items.by_band else first % bands) * items.band
            count = smaller(items.block, items.pixels - start)
            stop = smaller(panel + items.band, all_panels)
            first += 1

            if start != listed:
                listed, is_sparse = start, False
                _list_inputs(as_words(scratch), start, count, source, window, items)
                if prologue.apply_prologue:
                    place = base + prologue.prologue_at, prologue.prologue_pitch, 0, 0
                    steps = prologue.prologue_table, 0, prologue.inputs
                    call(prologue.apply_prologue, base, count, prologue.prologue_pixel_bytes, place, steps)
                if skipping.most_nonzeros:
                    whole = base, taps, count, product.depth, 0, 0, start
                    sampled = (count + _SAMPLE - 1) // _SAMPLE
                    is_sparse = call(skipping.find_nonzeros, whole, _SAMPLE, masks) <= skipping.most_nonzeros * sampled
                    if is_sparse:
                        call(skipping.find_nonzeros, whole, 1, masks)

            while panel < stop:  # a group at a time
                group, within = panel // product.panels, panel % product.panels
                taken = smaller(stop - panel, product.panels - within)
                weights = product.weights + panel * product.panel_bytes
                block = base, taps, count, product.depth, group * product.group_skip, offsets, start
                channel = group * group_channels + within * product.panel_width
                last_vector = (group + 1) * group_channels - product.lanes
                if is_sparse and taken >= skipping.span:
                    taken -= taken % skipping.span
                    panels = weights, taken, channel, last_vector, 0
                    call(skipping.sparse_tile, block, panels, output, masks, base + product.partial_at)
                elif product.slice_depth:
                    taken = 1
                    _multiply_in_slices(block, (weights, 1, channel, last_vector, 0), product, output)
                else:
                    call(product.tile, block, (weights, taken, channel, last_vector, 0), output)
                panel += taken

    return run
