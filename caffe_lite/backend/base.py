"""What a side must supply, and what is built from that for both."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Any, ClassVar, TypeVar

from caffe_lite.backend.algorithms import BEST, Algorithm, Choice, Convolution, Problem
from caffe_lite.backend.program import Program, Runner, Step
from caffe_lite.backend.tensor import Buffer, SideName, Tensor, dense_strides
from caffe_lite.core.dtypes import FLOAT32, FLOATS, INT8, DType, Types
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.ops import formula as f
from caffe_lite.ops.nodes import NormaliseAcrossChannels, Pool, Reduction
from caffe_lite.ops.value import Side, Value
from caffe_lite.support.shapes import Shape, checked_count

Form = TypeVar("Form")

CHANNELS_LAST = (0, 2, 3, 1)
COPY = f.trace(lambda x: x, 1)[0]
FILL = f.trace(lambda: 0.0, 0)[0]


class Backend(ABC):
    """Adds one side's steps to a program. Tensors are on that side or constant, and `out` is never empty."""

    name: SideName
    algorithms: ClassVar[Sequence[Algorithm]]  # of equal costs, the first wins
    lanes: int  # values in a vector
    cache_floats: float  # a map with more values is worth passing on row by row
    most_small_copies: ClassVar[int]  # that cost less than one copy which shuffles single values
    takes_prologues: ClassVar[bool]

    narrow_dtypes: ClassVar[tuple[DType, ...]]  # those that it has besides float32
    reads_narrow: ClassVar[tuple[type, ...]]  # the kinds of node whose kernels can; a convolution's is its residual
    writes_narrow: ClassVar[tuple[type, ...]]
    narrow_allowance: ClassVar[float]  # how many times the cheapest algorithm's cost one that takes them may have

    def __init__(self, program: Program) -> None:
        self.program = program
        self._choices: dict[Problem, list[Choice]] = {}
        self._table = self.algorithms
        options = program.options
        if options.algorithm:
            self._table = sorted(self._table, key=lambda algorithm: algorithm.name != options.algorithm)
        if options.direct_convolution:
            self._table = [algorithm for algorithm in self._table if algorithm.name != "winograd"]

    @abstractmethod
    def elementwise(self, steps: f.Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        """A traced formula over operands of out's shape, with any strides."""

    @abstractmethod
    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        """Reduce x's last axis and multiply by `factor`; out has the other axes. Both may have any strides."""

    @abstractmethod
    def pool(self, work: Pool, x: Tensor, out: Tensor, encodings: Sequence[Encoding | None]) -> None:
        """x may have any strides; out is channels-last. The encodings are theirs, if they have bytes."""

    @abstractmethod
    def launch(self, name: str, items: int, cost: float, **arguments: Any) -> None:
        """Run cpu/kernels/<name>.py or acl/kernels/<name>.cl over independent items of about `cost` operations.

        Arguments go by name: tensors as pointers to their first value, integers and floats.
        """

    @abstractmethod
    def folding_cost(self, count: int) -> float:
        """Of padding and rearranging so many values, in the unit of its algorithms' costs."""

    @abstractmethod
    def receive(self, x: Tensor) -> Tensor:
        """A host tensor, on this side."""

    @abstractmethod
    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """One of this side's tensors, on the host: in `out`, which is contiguous, if that is given."""

    @abstractmethod
    def prepare(self, steps: Sequence[Step[Any]]) -> None: ...

    @abstractmethod
    def link(self, steps: Sequence[Step[Any]]) -> Runner: ...

    def merge(self, steps: list[Step[Any]]) -> list[Step[Any]]:
        return steps

    def add_step(self, label: str, launch: object, buffers: list[Buffer], flops: float = 0) -> None:
        self.program.steps.append(Step(self, label, buffers, launch, self.program.origin, flops))

    # Convolutions and products.

    def choices(self, problem: Problem) -> list[Choice]:
        """The ways to run a convolution, the cheapest first. A forced algorithm is the only one, where it applies."""
        if problem not in self._choices:
            ranked = self._rank(self.as_ranked(problem))
            if problem.types != FLOATS:
                ranked = [choice for choice in ranked if problem.types in self._taken(choice, problem)]
            self._choices[problem] = ranked
        return self._choices[problem]

    def has_one_way(self, problem: Problem) -> bool:
        """Whether it must take the same algorithm for every batch."""
        return False

    def as_ranked(self, problem: Problem) -> Problem:
        """The problem whose costs choose this one's algorithm."""
        return problem._replace(batch=1) if self.has_one_way(problem) else problem

    def offers(self, problem: Problem, dtype: DType) -> list[Types]:
        """The types with this dtype that the best algorithm for it takes. None if float32 is the better.

        int8 is offered at any cost: it was chosen by measuring, and an answer must not depend on the batch's size.
        """
        choices = self.choices(problem)
        for choice in choices:
            offered = [types for types in self._taken(choice, problem) if dtype in types]
            if offered and (dtype == INT8 or choice.cost <= self.narrow_allowance * choices[0].cost):
                return offered
        return []

    def converts_input(self, problem: Problem) -> bool:
        """Whether a convolution with narrow types also takes float32, and converts it on the way."""
        return self.needs_floats(problem)

    def needs_floats(self, problem: Problem) -> bool:
        """Whether it takes nothing else."""
        return problem.has_prologue

    def _taken(self, choice: Choice, problem: Problem) -> Sequence[Types]:
        return choice.algorithm.takes(self, problem, choice.variant)

    def _rank(self, problem: Problem) -> list[Choice]:
        found: list[Choice] = []
        for algorithm in self._table:
            is_forced = algorithm.name == self.program.options.algorithm
            if problem.keeps_ties and algorithm.breaks_ties and not is_forced:
                continue
            if algorithm.applies(self, problem):
                costs = algorithm.costs(self, problem)
                if is_forced or BEST in costs.values():
                    return [Choice(BEST, algorithm, variant) for variant in sorted(costs, key=costs.__getitem__)]
                for variant, cost in costs.items():
                    found.append(Choice(cost, algorithm, variant))
        return sorted(found, key=attrgetter("cost"))

    def winograd_cost(self, problem: Problem) -> float:
        """Infinite unless Winograd would be chosen. A pass asks this of the problem that it could make."""
        cost, algorithm, _ = self.choices(problem)[0]
        return cost if algorithm.name == "winograd" else math.inf

    def foresee(self, problem: Problem) -> None:  # noqa: B027  (a side need not)
        """A chance to compile, along with this plan's kernels, those that the layer would need at other sizes."""

    def convolve(self, convolution: Convolution) -> None:
        problem = convolution.problem
        self.foresee(problem)
        _, algorithm, variant = self.choices(problem)[0]
        algorithm.lower(self, convolution, variant)

    def packed(self, weights: Weights, pack: Callable[..., Form], *arguments: Hashable) -> Form:
        """`pack(weights, *arguments)`: made once for all programs, and let go with the last that runs on it."""
        form = weights.derive(pack, *arguments)
        self.program.packed.append(form)
        return form

    # Memory and layout.

    def empty(self, shape: Shape, order: Sequence[int] | None = None, dtype: DType = FLOAT32) -> Tensor:
        """A dense tensor with its axes stored in this order: Caffe's, if none is given."""
        return Tensor(Buffer(self.name, checked_count(shape), dtype=dtype), shape, dense_strides(shape, order))

    def room_for(self, value: Value) -> Tensor:
        """Laid out as kernels like it: a map is channels-last."""
        return self.empty(value.shape, CHANNELS_LAST if len(value.shape) == 4 else None, value.dtype)

    def empty_like(self, operands: Sequence[Tensor], shape: Shape, dtype: DType = FLOAT32) -> Tensor:
        """Laid out as the first of the operands that has this shape, if one does."""
        order = next((operand.order for operand in operands if operand.shape == shape), None)
        return self.empty(shape, order, dtype)

    def constant(self, weights: Weights, shape: Shape) -> Tensor:
        return Tensor.over(Buffer(None, math.prod(shape), weights), shape)

    def copy(self, x: Tensor, out: Tensor) -> Tensor:
        if x != out and out.count:
            self.elementwise(COPY, [], [x.broadcast(out.shape)], out)
        return out

    def fill(self, out: Tensor, value: float) -> Tensor:
        return self.map(lambda: value, out=out)

    def contiguous(self, x: Tensor) -> Tensor:
        return x if x.is_contiguous else self.copy(x, self.empty(x.shape, dtype=x.dtype))

    def channels_last(self, x: Tensor) -> Tensor:
        return x if x.pitch else self.copy(x, self.empty(x.shape, CHANNELS_LAST, x.dtype))

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        return x.view(shape) or self.reshape(self.contiguous(x), shape)

    def pad(self, x: Tensor, before: Shape, shape: Shape, order: Sequence[int] | None = None) -> Tensor:
        """x among zeros: moved by `before` along each axis, and cut where it would leave `shape`."""
        out = inside = self.empty(shape, order or x.order)
        for axis in out.order:
            first = min(max(before[axis], 0), shape[axis])
            size = max(min(x.shape[axis] + before[axis], shape[axis]) - first, 0)
            for start, stop in (0, first), (first + size, shape[axis]):
                if start < stop:
                    self.fill(inside.narrow(axis, start, stop - start), 0)
            x, inside = x.narrow(axis, first - before[axis], size), inside.narrow(axis, first, size)
        self.copy(x, inside)
        return out

    # Arithmetic.

    def map(self, formula: Callable[..., f.Term | float], *operands: Tensor, out: Tensor | None = None) -> Tensor:
        """Apply a formula to operands that broadcast to out's shape, or else the first's. `out` overlaps none."""
        out = out or self.empty_like(operands, operands[0].shape)
        if out.count:
            self.elementwise(*f.trace(formula, len(operands)), [x.broadcast(out.shape) for x in operands], out)
        return out

    def reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int], factor: float = 1) -> Tensor:
        """The sum or maximum over some axes, which stay with size 1, times a factor."""
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        out = self.empty(shape, x.order)
        if out.count:
            kept = [axis for axis in x.order if axis not in axes]
            x = x.permute(*kept, *(axis for axis in x.order if axis in axes))
            rows = self.reshape(x, (*x.shape[: len(kept)], math.prod(x.shape[len(kept) :])))
            self.reduce_into(kind, rows, out.permute(*kept), factor)
        return out

    def softmax(self, x: Tensor, axis: int, out: Tensor) -> Tensor:
        powers = self.map(lambda x, largest: f.exp(x - largest), x, self.reduce("max", x, [axis]))
        return self.map(lambda power, total: power / total, powers, self.reduce("sum", powers, [axis]), out=out)

    def normalise_across_channels(self, work: NormaliseAcrossChannels, x: Tensor, out: Tensor) -> None:
        reach = work.reach
        n, channels, height, width = x.shape
        squares = self.pad(self.map(lambda x: x * x, x), (0, reach, 0, 0), (n, channels + 2 * reach, height, width))
        energy = self.reshape(self.reduce("sum", squares.windows(1, 2 * reach + 1), [4]), x.shape)
        self.map(work.formula, x, energy, out=out)

    def launch_rows(self, name: str, rows: int, values: int, cost: float, **arguments: Any) -> None:
        """Like `launch`, for rows of independent values, each of that cost. A device may cut a row into runs."""
        self.launch(name, rows, values * cost, **arguments)

    def refuse_if(self, flags: Tensor, message: str) -> None:
        worst = self.reduce("max", flags, range(len(flags.shape)))
        on_host = self.send(worst, Tensor.over(Buffer("cpu", 1), worst.shape))
        self.program.checks.append((on_host.buffer, f"{self.program.titles[self.program.origin.layer]}: {message}"))


class Backends(dict[Side | None, Backend]):
    """One program's backend for each side, made when it is first asked for."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __missing__(self, side: Side) -> Backend:
        backend = self[side] = side(self.program)
        return backend
