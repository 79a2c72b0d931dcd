"""Lists which of a block's inputs are not zero, as a word of bits for each tap, chunk of inputs and pixel."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import Block
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Words, integer, smaller


def build(lanes: int, chunk: int) -> Body:
    """The depth is at least one vector."""

    def find(block: Block, pixel_step: Int, masks: Words) -> Int:
        """Return how many there are, in every `pixel_step`th pixel."""
        found, chunks = Variable(integer(0)), (block.depth + (chunk - 1)) // chunk
        with loop(0, block.taps) as tap, loop(0, block.pixels, pixel_step) as pixel, loop(0, chunks) as index:
            x, mask = block.inputs(tap, pixel), integer(0)
            for lane in range(0, chunk, lanes):
                wanted = index * chunk + lane
                start = smaller(wanted, block.depth - lanes)
                mask |= ((x + start).load(lanes).nonzero_lanes() >> (wanted - start)) << lane
            masks[(tap * chunks + index) * block.pixels + pixel] = mask
            found.value += mask.bit_count()
        return found.value

    return find
