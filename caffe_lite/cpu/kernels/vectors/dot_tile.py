"""The tile for outputs too few to fill a vector. Its vectors run along the inputs, and a panel is one output."""

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish_lanes, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.tile import Block, Panels
from caffe_lite.cpu.kernels.support.vector import Vector, smaller

_HEIGHT = 8


def build(lanes: int, byte_dot: str, maps: Maps) -> Body:
    """The depth is a multiple of `lanes`. `byte_dot` names the instruction, if it multiplies bytes."""
    multiply_add = quads.Dot(byte_dot) if byte_dot else Vector.multiply_add

    def multiply(block: Block, panels: Panels, output: Output) -> None:
        with loop(0, block.pixels, _HEIGHT) as done, loop(0, panels.panel_count) as panel:
            pixels = [smaller(done + r, block.pixels - 1) for r in range(_HEIGHT)]
            sums = zero_sums(_HEIGHT, 1, lanes)
            with loop(0, block.taps) as tap:
                rows = [block.inputs(tap, pixel) for pixel in pixels]
                weights = panels.weights + (panel * block.taps + tap) * block.depth
                with loop(0, block.depth, lanes) as k:
                    factors = (weights + k).load(lanes)
                    for row, (total,) in zip(rows, sums):
                        total.value = multiply_add((row + k).load(lanes), factors, total.value)
            places = [block.first_pixel + pixel for pixel in pixels]
            finish_lanes(sums, places, panels.channels(panel, 1, 1), output.typed(maps), are_integers=bool(byte_dot))

    return multiply
