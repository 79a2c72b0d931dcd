"""The tile that skips the inputs that are zero: one pixel by several panels.

A chunk of the panels stays in the first cache while the pixels pass over it, and their sums wait in `partial`.
The sums keep the dense tile's order, so for finite weights they have its bits.
"""

from caffe_lite.cpu.kernels.support.control import as_long_as, either, loop, when
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import Block, Panels
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, Words, choose, integer, smaller

_LINE = 16


def build(lanes: int, vectors: int, span: int, chunk: int, maps: Maps) -> Body:
    """The number of panels is a multiple of `span`."""
    width = lanes * vectors

    def multiply(block: Block, panels: Panels, output: Output, masks: Words, partial: Pointer) -> None:
        panel_words = block.taps * block.depth * width
        chunks = (block.depth + (chunk - 1)) // chunk
        stages = block.taps * chunks
        share = (integer(chunk * width // _LINE) + block.pixels - 1) // block.pixels * _LINE

        def add_products(sums: list[Variable[Vector]], mask: Int, x: Pointer, weights: list[Pointer]) -> None:
            left = Variable(mask)
            with as_long_as(lambda: left.value.differs(0)):
                k = left.value.lowest_bit()
                left.value &= left.value - 1
                value = (x + k).splat(lanes)
                rows = [(panel + k * width).in_register() for panel in weights]
                for index, total in enumerate(sums):
                    factor = (rows[index // vectors] + index % vectors * lanes).load(lanes)
                    total.value = value.multiply_add(factor, total.value)

        with loop(0, panels.panel_count, span) as panel, loop(0, block.taps) as tap, loop(0, chunks) as index:
            stage, start = tap * chunks + index, index * chunk
            is_last = (stage + 1).equals(stages)
            first = panels.weights + panel * panel_words + (tap * block.depth + start) * width
            weights = [first + panel_words * p for p in range(span)]
            following = smaller(block.depth - start, chunk) * width + choose(is_last, panel_words * (span - 1), 0)
            channels = [channel for p in range(span) for channel in panels.channels(panel + p, lanes, vectors)]
            with loop(0, block.pixels) as pixel:
                with loop(pixel * share, smaller((pixel + 1) * share, chunk * width), _LINE) as line:
                    for own in weights:
                        (own + following + line).prefetch(level=2)
                (sums,) = zero_sums(1, span * vectors, lanes)
                places = [partial + pixel * (span * width) + v * lanes for v in range(span * vectors)]
                with when(stage > 0):
                    for total, place in zip(sums, places):
                        total.value = place.load(lanes)
                add_products(sums, masks[stage * block.pixels + pixel], block.inputs(tap, pixel) + start, weights)
                with either(is_last) as (at_the_end, before):
                    with at_the_end:
                        finish([sums], [block.first_pixel + pixel], channels, output.typed(maps))
                    with before:
                        for total, place in zip(sums, places):
                            place.store(total.value)

    return multiply
