"""Any traced formula. The first operand is the result."""

from typing import Any

from caffe_lite.cpu.kernels.support.compiler import Body
from caffe_lite.cpu.kernels.support.functions import OPERATIONS
from caffe_lite.cpu.kernels.support.strided import Cursor, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int


def build(lanes: int, accesses: tuple[str, ...], steps: tuple[tuple[str, tuple[int, ...]], ...]) -> Body:
    def visit(cursors: list[Cursor], numbers: list[Int]) -> None:
        out, *operands = cursors
        values: list[Any] = []
        for operation, arguments in steps:
            if operation == "tensor":
                values.append(operands[arguments[0]].load())
            elif operation == "number":
                values.append(numbers[arguments[0]].as_floats().splat(out.lanes))
            else:
                values.append(OPERATIONS[operation](*(values[i] for i in arguments)))
        out.store(values[-1])

    return strided_kernel(lanes, accesses, sum(operation == "number" for operation, _ in steps), visit)
