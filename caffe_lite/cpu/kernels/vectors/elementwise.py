"""Any traced formula. The first tensor is the result."""

from caffe_lite.cpu.kernels.support.functions import Steps, evaluate, number_count
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.strided import Cursor, Sweep, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int


def build(lanes: int, dtypes: tuple[str, ...], steps: Steps) -> Body:
    def visit(cursors: list[Cursor], words: list[Int]) -> None:
        out, *tensors = cursors
        numbers = [word.as_floats().splat(out.lanes) for word in words]
        out.store(evaluate(steps, [tensor.load() for tensor in tensors], numbers))

    sweeps = [Sweep(lanes, "dense", "broadcast"), Sweep(4, "dense", "strided")]
    if len(steps) == 1:  # a copy, which is also how layouts change
        sweeps[1:1] = Sweep(4, "dense", "broadcast"), Sweep(8, "dense", "strided"), Sweep(4, "strided", "dense")
    return strided_kernel(dtypes, number_count(steps), sweeps, visit)
