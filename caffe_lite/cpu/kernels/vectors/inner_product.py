"""InnerProduct for a few rows, at memory bandwidth: the weights stream by once, in their original order."""

import operator

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import fetch_ahead, load_weights
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, smaller


def build(lanes: int, outputs: int, dtype: str, maps: Maps) -> Body:
    """An item is `outputs` rows of weights. In bfloat16 the number of inputs is a multiple of two vectors."""
    values_a_word = 1 if dtype == "float32" else 2

    def multiply(x: Pointer, weights: Pointer, inputs: Int, sample: Int, first: Int, output: Output) -> None:
        channels = [smaller(first + i, output.channels - 1) for i in range(outputs)]
        rows = [weights + channel * (inputs // values_a_word) for channel in channels]
        whole = inputs // (2 * lanes) * (2 * lanes)
        sums = [row[0] for row in zero_sums(outputs, 1, lanes)]
        with loop(0, whole, 2 * lanes) as k:
            values = load_weights(x + k, lanes, 2)
            for total, row in zip(sums, rows):
                here = row + k // values_a_word
                fetch_ahead(here, 2 * lanes // values_a_word)
                for value, w in zip(values, load_weights(here, lanes, 2, dtype)):
                    total.value = value.multiply_add(w, total.value)
        totals = [Variable(total.value.fold(operator.add)) for total in sums]
        with loop(whole, inputs) as k:
            for total, row in zip(totals, rows):
                total.value += (x + k).load(1) * (row + k).load(1)
        finish([totals], [sample], channels, output)

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, weights: Pointer, samples: Int, inputs: Int, output: Output
    ) -> None:
        with loop(first, last) as item, loop(0, samples) as sample:
            multiply(x + sample * inputs, weights, inputs, sample, item * outputs, output.typed(maps))

    return run
