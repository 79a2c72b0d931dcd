"""The operations on the CPU."""

import functools
from collections.abc import Sequence
from typing import Any

from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import COPY, FILL, Backend
from caffe_lite.backend.program import Program, Runner, Step, Workspace
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import BFLOAT16, FLOAT32, INT8, INTEGERS, DType
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.options import Options
from caffe_lite.cpu import chain, depthwise, direct, inner_product, pooling, winograd
from caffe_lite.cpu.inputs import gathers
from caffe_lite.cpu.loader import Kernel, compile_missing, kernel
from caffe_lite.cpu.replay import Launch, Replay, add_launch, scratch_count
from caffe_lite.cpu.strided import strided_launch
from caffe_lite.cpu.target import target
from caffe_lite.cpu.transposing import transposer, transposing_copy
from caffe_lite.ops.formula import Steps
from caffe_lite.ops.nodes import Convolve, Copy, Join, NormaliseAcrossChannels, Pool, Product, Reduction
from caffe_lite.ops.value import Map

_FOLDING = 4  # the cost of moving one value, in vector multiply-adds


def _formula_kernel(steps: Steps, dtypes: tuple[DType, ...]) -> Kernel:
    """The result's dtype comes first."""
    return kernel("elementwise", lanes=target().lanes, dtypes=dtypes, steps=steps)


def _reducing_kernel(kind: Reduction) -> Kernel:
    return kernel("reduce", lanes=target().lanes, kind=kind)


@functools.lru_cache(maxsize=1024)
def _foresee(problem: Problem, options: Options) -> None:
    backend = CpuBackend(Program(Workspace(), options))
    if not depthwise.DEPTHWISE.applies(backend, problem):
        direct.foresee(backend, problem)
        winograd.foresee(backend, problem)
        inner_product.foresee(backend, problem)


def _foresee_moves(steps: Sequence[Step[Any]]) -> None:
    """The kernels that a size may add to a plan: copies, fills and chains."""
    _formula_kernel(COPY, (FLOAT32, FLOAT32))
    _formula_kernel(FILL, (FLOAT32,))
    transposer()
    # Not only those that run by rows: Winograd does not, but may give way to a direct convolution at another size.
    windows = [step for step in steps if isinstance(step.launch, Launch) and "out_height" in step.launch.arguments]
    if len(windows) > 1:
        kernel("chain")


class CpuBackend(Backend):
    name = "cpu"
    algorithms = inner_product.SKIPPING, inner_product.STREAMED, depthwise.DEPTHWISE, direct.DIRECT, winograd.WINOGRAD
    most_small_copies = 16
    takes_prologues = True
    narrow_dtypes = BFLOAT16, INT8
    reads_narrow = Map, Convolve, Product, Pool
    writes_narrow = Map, Convolve, Product, Pool, Join, Copy
    narrow_allowance = 1

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.lanes = target().lanes
        self.cache_floats = program.options.threads * target().cache_floats
        self._scratch_start = 0

    def foresee(self, problem: Problem) -> None:
        _foresee(problem.enlarged, self.program.options)

    def has_one_way(self, problem: Problem) -> bool:
        """Algorithms for floats differ in the last bit, which a later rounding to bytes would magnify."""
        return self.program.options.calibration is not None and problem.types != INTEGERS

    def converts_input(self, problem: Problem) -> bool:
        return self.needs_floats(problem) or (problem.is_pointwise and self._is_direct(problem))

    def needs_floats(self, problem: Problem) -> bool:
        return problem.has_prologue or (gathers(problem) and self._is_direct(problem))

    def _is_direct(self, problem: Problem) -> bool:
        return self.choices(problem)[0].algorithm is direct.DIRECT

    def elementwise(self, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        if steps == COPY and (turned := transposing_copy(operands[0], out)):
            return add_launch(self, turned)
        tensors = [out, *operands]
        launch = strided_launch(
            _formula_kernel(steps, tuple(x.dtype for x in tensors)), tensors, numbers, 8 + 2 * len(steps)
        )
        add_launch(self, launch._replace(label="copy") if len(steps) == 1 else launch)

    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        count, stride = x.shape[-1], x.strides[-1]
        starts = Tensor(x.buffer, out.shape, x.strides[:-1], x.offset)
        along = stride == 1 and count >= self.lanes
        piece = max(4096 // (count + 1), 1 if along else 4 * self.lanes)
        extras = count, stride, float(factor)
        add_launch(self, strided_launch(_reducing_kernel(kind), [out, starts], extras, 8 * count, piece, along))

    def softmax(self, x: Tensor, axis: int, out: Tensor) -> Tensor:
        count = x.shape[axis]
        along = x.strides[axis] == 1 and count >= self.lanes
        piece = max(4096 // count, 1 if along else 4 * self.lanes)
        starts = out.narrow(axis, 0, 1), x.narrow(axis, 0, 1)
        extras = count, out.strides[axis], x.strides[axis]
        add_launch(self, strided_launch(kernel("softmax", lanes=self.lanes), starts, extras, 128 * count, piece, along))
        return out

    def pool(self, work: Pool, x: Tensor, out: Tensor, encodings: Sequence[Encoding | None]) -> None:
        _reducing_kernel("max" if work.kind == "max" else "sum")  # for a size at which the window covers the map
        add_launch(self, pooling.pooling(work, self.channels_last(x), out, encodings))

    def normalise_across_channels(self, work: NormaliseAcrossChannels, x: Tensor, out: Tensor) -> None:
        if work.reach > pooling.LRN_REACH:
            return super().normalise_across_channels(work, x, out)
        add_launch(self, pooling.lrn(work, self.channels_last(x), out))

    def launch(self, name: str, items: int, cost: float, **arguments: Any) -> None:
        if items:
            add_launch(self, Launch(kernel(name), items, 16 * (cost + 1), arguments))

    def folding_cost(self, count: int) -> float:
        return _FOLDING * count

    def receive(self, x: Tensor) -> Tensor:
        return x

    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        return x if out is None else self.copy(x, out)

    def merge(self, steps: list[Step[Any]]) -> list[Step[Any]]:
        _foresee_moves(steps)
        compile_missing()
        return chain.join_steps(steps, self.program.options.threads)

    def prepare(self, steps: Sequence[Step[Launch]]) -> None:
        self._scratch_start = self.program.arena_count
        self.program.arena_count += self.program.options.threads * scratch_count([step.launch for step in steps])

    def link(self, steps: Sequence[Step[Launch]]) -> Runner:
        return Replay([step.launch for step in steps], self.program.options.threads, self._scratch_start)
