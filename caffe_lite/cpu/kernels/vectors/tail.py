"""The formula that ends an epilogue, applied in place to one vector of channels at a few pixels."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import TAIL_SLOT
from caffe_lite.cpu.kernels.support.functions import Steps, evaluate, number_count
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer


def build(lanes: int, steps: Steps) -> Body:
    """A caller with narrower vectors ignores the other lanes."""

    def apply(values: Pointer, residuals: Pointer, rows: Int, constants: Pointer, channels: Int) -> None:
        numbers = [(constants + channels * row).load(lanes) for row in range(number_count(steps))]
        with loop(0, rows * TAIL_SLOT, TAIL_SLOT) as slot:
            operands = [(values + slot).load(lanes), (residuals + slot).load(lanes)]
            (values + slot).store(evaluate(steps, operands, numbers))

    return apply
