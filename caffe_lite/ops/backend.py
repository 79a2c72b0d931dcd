"""What a side must supply, and what is built from that for both."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Any, ClassVar, Literal, TypeVar

from caffe_lite.core.weights import Weights
from caffe_lite.ops import formula as f
from caffe_lite.ops.algorithms import BEST, Algorithm, Choice, Convolution, Problem
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.program import Program, Runner, Step
from caffe_lite.ops.tensor import Buffer, SideName, Tensor, dense_strides
from caffe_lite.ops.window import Pair, Window
from caffe_lite.support.shapes import Shape, checked_count

Form = TypeVar("Form")
Reduction = Literal["sum", "max"]
Pooling = Literal["max", "average"]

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
    def pool(self, kind: Pooling, x: Tensor, window: Window, counted: Sequence[Pair], out: Tensor) -> None:
        """x may have any strides; out is channels-last."""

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
            self._choices[problem] = self._rank(problem)
        return self._choices[problem]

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

    def inner_product(self, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
        """As a convolution of maps that have one pixel."""
        epilogue = epilogue._replace(residual=epilogue.residual and _as_map(epilogue.residual))
        self.convolve(Convolution(_as_map(x), weights, Window((1, 1)), epilogue, _as_map(out)))

    def packed(self, weights: Weights, pack: Callable[..., Form], *arguments: Hashable) -> Form:
        """`pack(weights, *arguments)`: made once for all programs, and let go with the last that runs on it."""
        form = weights.derive(pack, *arguments)
        self.program.packed.append(form)
        return form

    # Memory and layout.

    def empty(self, shape: Shape, order: Sequence[int] | None = None) -> Tensor:
        """A dense float32 tensor with its axes stored in this order: Caffe's, if none is given."""
        return Tensor(Buffer(self.name, checked_count(shape)), shape, dense_strides(shape, order))

    def feature_map(self, shape: Shape) -> Tensor:
        """A channels-last tensor for activations, which a backend may pad or store in a lower precision."""
        return self.empty(shape, CHANNELS_LAST)

    def empty_like(self, operands: Sequence[Tensor], shape: Shape) -> Tensor:
        """Laid out as the first of the operands that has this shape, if one does."""
        for operand in operands:
            if operand.shape == shape:
                return self.empty(shape, operand.order)
        return self.empty(shape)

    def constant(self, weights: Weights, shape: Shape) -> Tensor:
        return Tensor.over(Buffer(None, math.prod(shape), weights), shape)

    def copy(self, x: Tensor, out: Tensor) -> Tensor:
        if x != out and out.count:
            self.elementwise(COPY, [], [x.broadcast(out.shape)], out)
        return out

    def fill(self, out: Tensor, value: float) -> Tensor:
        return self.map(lambda: value, out=out)

    def contiguous(self, x: Tensor) -> Tensor:
        return x if x.is_contiguous else self.copy(x, self.empty(x.shape))

    def channels_last(self, x: Tensor) -> Tensor:
        return x if x.pitch else self.copy(x, self.empty(x.shape, CHANNELS_LAST))

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        return x.view(shape) or self.reshape(self.copy(x, self.empty(x.shape)), shape)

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

    def normalise_across_channels(self, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
        """x / (k + alpha * the sum of x² over the channels within `reach`) ** beta"""
        n, channels, height, width = x.shape
        squares = self.pad(self.map(lambda x: x * x, x), (0, reach, 0, 0), (n, channels + 2 * reach, height, width))
        energy = self.reshape(self.reduce("sum", squares.windows(1, 2 * reach + 1), [4]), x.shape)
        return self.map(lambda x, total: x * f.power(k + alpha * total, -beta), x, energy)

    def launch_rows(self, name: str, rows: int, values: int, cost: float, **arguments: Any) -> None:
        """Like `launch`, for rows of independent values, each of that cost. A device may cut a row into runs."""
        self.launch(name, rows, values * cost, **arguments)

    def take(self, x: Tensor, axis: int, indices: Tensor) -> Tensor:
        """Entries along an axis, by a vector of indices. An index that is out of range gives zeros."""
        x = x if x.is_dense else self.contiguous(x)
        order, length = x.order, indices.count
        out = self.empty((*x.shape[:axis], length, *x.shape[axis + 1 :]), order)
        inner = math.prod(x.shape[a] for a in order[order.index(axis) + 1 :])
        if out.count:
            self.launch_rows(
                "take", out.count // inner, inner, 1,
                x=x, indices=self.contiguous(indices), y=out, available=x.shape[axis], length=length, inner=inner,
            )  # fmt: skip
        return out

    def refuse_if(self, flags: Tensor, message: str) -> None:
        worst = self.reduce("max", flags, range(len(flags.shape)))
        on_host = self.send(worst, Tensor.over(Buffer("cpu", 1), worst.shape))
        self.program.checks.append((on_host.buffer, f"{self.program.titles[self.program.origin.layer]}: {message}"))


def _as_map(rows: Tensor) -> Tensor:
    return rows.unsqueeze(2).unsqueeze(2)


Side = type[Backend]


class Backends(dict[Side | None, Backend]):
    """One program's backend for each side, made when it is first asked for."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __missing__(self, side: Side) -> Backend:
        backend = self[side] = side(self.program)
        return backend
