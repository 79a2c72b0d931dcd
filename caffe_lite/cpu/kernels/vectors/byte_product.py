"""`inner_product.py` in bytes. Each row of weights ends in zeros, up to a whole vector."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish_lanes, zero_sums
from caffe_lite.cpu.kernels.support.quads import Dot
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import fetch_ahead
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, smaller


def build(lanes: int, outputs: int, dot: str, maps: Maps) -> Body:
    """An item is `outputs` rows of weights."""

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, weights: Pointer, samples: Int, inputs: Int, output: Output
    ) -> None:
        words = (inputs + (4 * lanes - 1)) // (4 * lanes) * lanes
        with loop(first, last) as item, loop(0, samples) as sample:
            channels = [smaller(item * outputs + i, output.channels - 1) for i in range(outputs)]
            rows = [weights + channel * words for channel in channels]
            sums = zero_sums(1, outputs, lanes)
            with loop(0, words, lanes) as k:
                values = (x.bytes_later(sample * inputs) + k).load(lanes)
                for total, row in zip(sums[0], rows):
                    fetch_ahead(row + k, lanes)
                    total.value = Dot(dot)(values, (row + k).load(lanes), total.value)
            finish_lanes(sums, [sample], channels, output.typed(maps), are_integers=True)

    return run
