"""A large InnerProduct for one sample, which never reads the weights of an input that is zero.

After a ReLU, that is half of them or more. Weights are (input, output), so that what is read comes in long runs.
An item is a block of inputs, and makes one row of partial sums.
"""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import fetch_ahead, load_weights
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, integer, smaller

_ROWS = 8  # read together


def build(lanes: int, dtype: str) -> Body:
    """`width` is a multiple of two vectors."""
    values_a_word = 1 if dtype == "float32" else 2

    def multiply(
        x: Pointer, start: Int, stop: Int, weights: Pointer, width: Int, sums: Pointer, scratch: Pointer
    ) -> None:
        listed, found = scratch.as_words(), Variable(integer(0))
        with loop(start, stop) as k:
            listed[found.value] = k
            found.value += (x + k).load(1).nonzero_lanes()
        with loop(0, width, lanes) as j:
            (sums + j).store(Vector.full(lanes, 0))
        with loop(0, found.value, _ROWS) as i:
            inputs = [listed[smaller(i + r, found.value - 1)] for r in range(_ROWS)]
            factors = [choose(i + r < found.value, (x + k).splat(lanes), 0) for r, k in enumerate(inputs)]
            rows = [weights + k * (width // values_a_word) for k in inputs]
            with loop(0, width // values_a_word, 2 * lanes // values_a_word) as j:
                totals = load_weights(sums + j * values_a_word, lanes, 2)
                for factor, row in zip(factors, rows):
                    fetch_ahead(row + j, 2 * lanes // values_a_word)
                    row_weights = load_weights(row + j, lanes, 2, dtype)
                    totals = [factor.multiply_add(w, total) for w, total in zip(row_weights, totals)]
                for v, total in enumerate(totals):
                    (sums + j * values_a_word + v * lanes).store(total)

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, inputs: Int, block: Int, weights: Pointer, width: Int,
        y: Pointer,
    ) -> None:  # fmt: skip
        with loop(first, last) as item:
            multiply(x, item * block, smaller((item + 1) * block, inputs), weights, width, y + item * width, scratch)

    return run
