"""What a backend must supply, and what is built from that for all of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from caffe_lite.blob import Shape, checked_count
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeError
from caffe_lite.ops import formula as f
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.program import Program, Runner, Step
from caffe_lite.ops.tensor import Buffer, Tensor, dense_strides
from caffe_lite.ops.window import Pair, Window

CHANNELS_LAST = (0, 2, 3, 1)
Reduction = Literal["sum", "max"]
_COPY = f.trace(lambda x: x, 1)[0]


class Top(NamedTuple):
    """A result that a layer is asked for."""

    shape: Shape
    # For a layer that opened an epilogue: its own steps, and those of the layers fused into it.
    epilogue: Epilogue | None = None
    # A channels-last home for it, such as its share of a Concat. Using it saves a copy; ignoring it is fine.
    place: Tensor | None = None


class Ops(ABC):
    """Records one side's steps into a program. Nothing runs here, so no value can be looked at."""

    side: str

    def __init__(self, program: Program) -> None:
        self.program = program

    # A backend's kernels. Tensors are on its side or constant, and `out` is not empty.

    @abstractmethod
    def elementwise(self, steps: f.Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        """A traced formula over operands of out's shape, with any strides."""

    @abstractmethod
    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        """Reduce x's last axis and multiply by `factor`; out has the other axes. Both may have any strides."""

    @abstractmethod
    def convolve(self, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
        """Weights are (outputs, inputs / groups, height, width), which gives the groups. Outside x lie zeros.

        x and the residual may have any strides; out is channels-last.
        """

    @abstractmethod
    def inner_product(self, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
        """out (rows, outputs) = x (rows, inputs) times the transposed weights (outputs, inputs). out is contiguous."""

    @abstractmethod
    def pool(
        self, kind: Literal["max", "average"], x: Tensor, window: Window, counted: Sequence[Pair], out: Tensor
    ) -> None:
        """An average divides by the part of its window inside `counted`, a range of rows and one of columns.

        x may have any strides; out is channels-last. The maximum of no values is -FLT_MAX.
        """

    @abstractmethod
    def launch(self, kernel: str, items: int, cost: float, **arguments: Any) -> None:
        """Run cpu/kernels/<kernel>.py or acl/kernels/<kernel>.cl over independent items of about `cost` operations.

        Arguments go by name: tensors as pointers to their first value, integers and floats.
        """

    @abstractmethod
    def receive(self, x: Tensor) -> Tensor:
        """A host tensor, on this side."""

    @abstractmethod
    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """One of this side's tensors, on the host: in `out`, which is contiguous, if that is given."""

    @abstractmethod
    def prepare(self, steps: Sequence[Step]) -> None: ...

    @abstractmethod
    def link(self, steps: Sequence[Step]) -> Runner: ...

    def rewrite(self, steps: list[Step]) -> list[Step]:
        return steps

    def record(self, label: str, launch: Any, tensors: Sequence[Tensor], flops: float = 0) -> None:
        self.program.steps.append(Step(self, label, [t.buffer for t in tensors], launch, self.program.layer, flops))

    # Memory and layout.

    def empty(self, shape: Shape, order: Sequence[int] | None = None) -> Tensor:
        """A dense float32 tensor with its axes stored in this order: Caffe's, if none is given."""
        return Tensor(Buffer(self.side, checked_count(shape)), shape, dense_strides(shape, order))

    def feature_map(self, shape: Shape) -> Tensor:
        """A channels-last tensor for activations, which a backend may pad or store in a lower precision."""
        return self.empty(shape, CHANNELS_LAST)

    def map_for(self, top: Top) -> Tensor:
        return top.place or self.feature_map(top.shape)

    def constant(self, values: Weights | np.ndarray) -> Tensor:
        weights = values if isinstance(values, Weights) else Weights(values)
        return Tensor.over(Buffer(None, math.prod(weights.shape), weights), weights.shape)

    def copy(self, x: Tensor, out: Tensor) -> Tensor:
        if x != out and out.count:
            self.elementwise(_COPY, [], [x.broadcast(out.shape)], out)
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

    def map(self, formula: Callable[..., f.Operand], *operands: Tensor, out: Tensor | None = None) -> Tensor:
        """Apply a formula (see `formula.py`) to operands that broadcast as in NumPy. `out` overlaps none of them."""
        if out is None:
            shape = operands[0].shape
            if any(operand.shape != shape for operand in operands):
                shape = np.broadcast_shapes(*(operand.shape for operand in operands))
            model = next((x for x in operands if x.shape == shape), None)
            out = self.empty(shape, model.order if model else None)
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

    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self.reduce("sum", x, axes, 1 / max(math.prod(x.shape[axis] for axis in axes), 1))

    def softmax(self, x: Tensor, axis: int) -> Tensor:
        powers = self.map(lambda x, largest: f.exp(x - largest), x, self.reduce("max", x, [axis]))
        return self.map(lambda power, total: power / total, powers, self.reduce("sum", powers, [axis]))

    def normalise_across_channels(self, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
        """x / (k + alpha * the sum of x² over the channels within `reach`) ** beta"""
        n, channels, height, width = x.shape
        squares = self.pad(self.map(lambda x: x * x, x), (0, reach, 0, 0), (n, channels + 2 * reach, height, width))
        energy = self.reshape(self.reduce("sum", squares.windows(1, 2 * reach + 1), [4]), x.shape)
        return self.map(lambda x, total: x * f.power(k + alpha * total, -beta), x, energy)

    def take(self, x: Tensor, axis: int, indices: Tensor) -> Tensor:
        """Entries along an axis, by a vector of indices. An index that is out of range gives zeros."""
        x = x if x.is_dense else self.contiguous(x)
        order, length = x.order, indices.count
        out = self.empty((*x.shape[:axis], length, *x.shape[axis + 1 :]), order)
        inner = math.prod(x.shape[a] for a in order[order.index(axis) + 1 :])
        if out.count:
            self.launch(
                "take", out.count // inner, inner,
                x=x, indices=self.contiguous(indices), y=out, available=x.shape[axis], length=length, inner=inner,
            )  # fmt: skip
        return out

    def apply(self, x: Tensor, epilogue: Epilogue, out: Tensor | None = None) -> Tensor:
        """An epilogue on its own, with axis 1 as the channels."""
        trailing = (1,) * (len(x.shape) - 2)
        given = {name: value for name, value in epilogue._asdict().items() if value is not None}
        tensors = {
            name: value if isinstance(value, Tensor) else self.constant(value.reshape(-1, *trailing))
            for name, value in given.items()
            if isinstance(value, Tensor | np.ndarray)
        }
        if not tensors and len(given) == 2 and not epilogue.has_activation:
            return x if out is None else self.copy(x, out)

        def formula(y: f.Term, *operands: f.Term) -> f.Term:
            step = given | dict(zip(tensors, operands))
            y = y * step["scale"] if "scale" in step else y
            y = y + step["shift"] if "shift" in step else y
            y = y + step["residual"] if "residual" in step else y
            y = f.where(y < 0, y * step["slope"], y) if "slope" in step else y
            return f.at_most(f.at_least(y, epilogue.low), epilogue.high)

        return self.map(formula, x, *tensors.values(), out=out)

    def refuse_if(self, flags: Tensor, error: Callable[[], CaffeError]) -> None:
        """Raise the error after any pass in which one of the flags is above 0: for bad indices and the like."""
        worst = self.reduce("max", flags, range(len(flags.shape)))
        self.program.faults.append((self.send(worst, Tensor.over(Buffer("cpu", 1), worst.shape)).buffer, error))
