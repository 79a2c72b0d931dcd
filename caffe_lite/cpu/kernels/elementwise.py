"""Any traced formula. The first operand is the result."""

from caffe_lite.cpu.kernels.support.compiler import Body
from caffe_lite.cpu.kernels.support.functions import Steps, evaluate, number_count
from caffe_lite.cpu.kernels.support.strided import Cursor, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int


def build(lanes: int, accesses: tuple[str, ...], steps: Steps) -> Body:
    def visit(cursors: list[Cursor], numbers: list[Int]) -> None:
        out, *operands = cursors
        out.store(evaluate(steps, [operand.load() for operand in operands], numbers, out.lanes))

    return strided_kernel(lanes, accesses, number_count(steps), visit)
