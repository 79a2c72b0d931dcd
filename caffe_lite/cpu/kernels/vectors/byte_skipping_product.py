"""`skipping_product.py` in bytes. Four rows of weights are interleaved as they are read, and make one dot product."""

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.narrow import Bytes
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import FLOAT, Int, Pointer, Variable, Vector, choose, integer, smaller


def build(lanes: int, dot: str) -> Body:
    """`width` is a multiple of four vectors."""
    skipped = 128 if dot == "sdot" else 0  # the byte that adds nothing

    def multiply(x: Bytes, start: Int, stop: Int, weights: Bytes, width: Int, sums: Pointer, scratch: Pointer) -> None:
        listed, found = scratch.as_words(), Variable(integer(0))
        with loop(start, stop) as k:
            listed[found.value] = k
            found.value += ((x + k).load(1) - skipped).nonzero_lanes()
        with loop(0, width, lanes) as j:
            (sums + j).store(Vector.full(lanes, 0))
        with loop(0, found.value, 4) as i:
            inputs = [listed[smaller(i + r, found.value - 1)] for r in range(4)]
            values = [choose(i + r < found.value, (x + k).load_bytes(1), skipped) for r, k in enumerate(inputs)]
            factors = quads.as_words(quads.interleaved(values)).splat(lanes)
            rows = [weights + k * width for k in inputs]
            with loop(0, width, 4 * lanes) as j:
                for v, words in enumerate(quads.words_of([(row + j).to(FLOAT).load(lanes) for row in rows])):
                    place = sums + j + v * lanes
                    place.store(quads.Dot(dot)(factors, words, place.load(lanes)))

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, inputs: Int, block: Int, weights: Pointer, width: Int,
        y: Pointer,
    ) -> None:  # fmt: skip
        with loop(first, last) as item:
            stop = smaller((item + 1) * block, inputs)
            multiply(Bytes.at(x), item * block, stop, Bytes.at(weights), width, y + item * width, scratch)

    return run
