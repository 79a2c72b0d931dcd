"""The tile for outputs too few to fill a vector. Its vectors run along the inputs, and a panel is one output."""

import operator

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Output, finish, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import Block, Panels
from caffe_lite.cpu.kernels.support.vector import Variable, smaller

_HEIGHT = 8


def build(lanes: int) -> Body:
    """The depth is a multiple of `lanes`."""

    def multiply(block: Block, panels: Panels, output: Output) -> None:
        with loop(0, block.pixels, _HEIGHT) as done, loop(0, panels.panel_count) as panel:
            pixels = [smaller(done + r, block.pixels - 1) for r in range(_HEIGHT)]
            sums = [row[0] for row in zero_sums(_HEIGHT, 1, lanes)]
            with loop(0, block.taps) as tap:
                rows = [block.inputs(tap, pixel) for pixel in pixels]
                weights = panels.weights + (panel * block.taps + tap) * block.depth
                with loop(0, block.depth, lanes) as k:
                    factors = (weights + k).load(lanes)
                    for row, total in zip(rows, sums):
                        total.value = (row + k).load(lanes).multiply_add(factors, total.value)
            totals = [[Variable(total.value.fold(operator.add))] for total in sums]
            finish(totals, [block.first_pixel + pixel for pixel in pixels], panels.channels(panel, 1, 1), output)

    return multiply
