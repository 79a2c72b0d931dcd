"""Applies a pointwise convolution's prologue to a block's inputs, and points the block at the results."""

from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.epilogue import Output, finish
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Words, smaller

_HEIGHT = 6


def build(lanes: int, dtype: str) -> Body:
    def apply(addresses: Words, count: Int, pixel_bytes: Int, output: Output) -> None:
        output = output.typed((dtype, "float32"))
        with loop(0, count, _HEIGHT) as done:
            pixels = [smaller(done + r, count - 1) for r in range(_HEIGHT)]
            rows = [addresses[pixel].as_pointer() for pixel in pixels]
            with vectors(output.channels, lanes) as channel:
                finish([[Variable((row + channel).load(lanes))] for row in rows], pixels, [channel], output)
        with loop(0, count) as pixel:
            addresses[pixel] = output.y.address + pixel * pixel_bytes

    return apply
