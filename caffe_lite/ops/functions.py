"""The operations that are neither elementwise nor views. Kernels check no bounds, so these check their arguments."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops import nodes
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.nodes import Pooling, Reduction
from caffe_lite.ops.value import Value, active_recorder, constant, record
from caffe_lite.ops.window import Pair, Window
from caffe_lite.support.shapes import with_size


def per_channel(values: Value | np.ndarray, x: Value) -> Value:
    """A value for each channel of x, or one for all, shaped to broadcast along its axis 1."""
    shape = (-1,) + (1,) * (len(x.shape) - 2) if len(x.shape) > 1 else ()
    if isinstance(values, Value):
        return values.reshape(shape and (values.count, *shape[1:]))
    return constant(np.reshape(values, shape))


def convolve(x: Value, weights: Value, window: Window, size: Sequence[int], bias: Value | None = None) -> Value:
    """Weights are (outputs, inputs / groups, height, width). `size` is the output's, and outside x lie zeros."""
    require_map(x, window)
    outputs, inputs, *kernel = weights.shape
    groups, spare = divmod(x.shape[1], max(inputs, 1))
    if spare or not groups or outputs % groups or tuple(kernel) != window.kernel:
        raise CaffeError(f"weights of shape {weights.shape} do not fit the shape {x.shape} and the {window}")
    work = nodes.Convolve(weights.weights, window, _adding(bias, outputs))
    return record(work, (x,), Value((x.shape[0], outputs, *size)))


def deconvolve(
    x: Value, weights: Value, window: Window, size: Sequence[int], bias: Value | None = None, groups: int = 1
) -> Value:
    """The transpose of `convolve`. Weights are (inputs, outputs / groups, height, width)."""
    require_map(x, window)
    if weights.shape[0] != x.shape[1] or x.shape[1] % groups or weights.shape[2:] != window.kernel:
        raise CaffeError(f"weights of shape {weights.shape} do not fit the shape {x.shape} and the {window}")
    outputs = weights.shape[1] * groups
    work = nodes.Deconvolve(weights.weights, window, _adding(bias, outputs))
    return record(work, (x,), Value((x.shape[0], outputs, *size)))


def product(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """x (rows, inputs) times the transposed weights (outputs, inputs)."""
    if len(x.shape) != 2 or weights.shape[1:] != x.shape[1:] or not x.shape[1]:
        raise CaffeError(f"weights of shape {weights.shape} do not fit the shape {x.shape}")
    outputs = weights.shape[0]
    return record(nodes.Product(weights.weights, _adding(bias, outputs)), (x,), Value((x.shape[0], outputs)))


def _adding(bias: Value | None, outputs: int) -> Epilogue:
    return Epilogue() if bias is None else Epilogue(shift=bias.array.reshape(outputs))


def pool(kind: Pooling, x: Value, window: Window, size: Sequence[int], counted: Sequence[Pair] = ()) -> Value:
    """`kind` is "max" or "average", and `size` is the output's. The maximum of no values is -FLT_MAX.

    An average divides by the part of its window inside `counted`, a range of rows and one of columns: x's own.
    """
    require_map(x, window)
    if kind not in ("max", "average") or window.dilation != (1, 1):
        raise CaffeError(f'expected "max" or "average" and no dilation, found {kind!r} and the {window}')
    ranges = tuple(counted) or ((0, x.shape[2]), (0, x.shape[3]))
    is_global = (tuple(size), window.kernel, window.pad) == ((1, 1), x.shape[2:], (0, 0))
    counts_all = all(low <= 0 and high >= side for (low, high), side in zip(ranges, x.shape[2:]))
    if is_global and counts_all and not active_recorder().spells_out:
        return maximum(x, (2, 3)) if kind == "max" else mean(x, (2, 3))
    return record(nodes.Pool(kind, window, ranges), (x,), Value((*x.shape[:2], *size)))


def require_map(x: Value, window: Window | None = None) -> None:
    if len(x.shape) != 4 or not x.shape[2] * x.shape[3]:
        raise CaffeError(f"expected 4 axes and at least one pixel, found the shape {x.shape}")
    if window and min(window.kernel + window.stride + window.dilation) < 1:
        raise CaffeError(f"expected a kernel, a stride and a dilation above 0, found the {window}")


def total(x: Value, axes: Iterable[int], factor: float = 1) -> Value:
    """The sum over some axes, which stay with size 1, times a factor."""
    return _reduce("sum", x, axes, factor)


def mean(x: Value, axes: Sequence[int]) -> Value:
    """The mean over some axes, which stay with size 1."""
    return total(x, axes, 1 / max(math.prod(x.shape[x.axis(axis)] for axis in axes), 1))


def maximum(x: Value, axes: Iterable[int]) -> Value:
    """The largest value over some axes, which stay with size 1."""
    return _reduce("max", x, axes, 1)


def _reduce(kind: Reduction, x: Value, axes: Iterable[int], factor: float) -> Value:
    axes = tuple(map(x.axis, axes))
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return record(nodes.Reduce(kind, axes, factor), (x,), Value(shape))


def softmax(x: Value, axis: int) -> Value:
    """exp(x), divided by its sum along an axis."""
    return record(nodes.Softmax(x.axis(axis)), (x,), Value(x.shape))


def copy(x: Value, shape: Sequence[int]) -> Value:
    """`x.reshape(shape)`, laid out anew as kernels like it: for a view that shuffles or repeats a map."""
    if math.prod(shape) != x.count:
        raise CaffeError(f"cannot reshape {x.shape} to {tuple(shape)}")
    return record(nodes.Copy(), (x,), Value(tuple(shape)))


def full(shape: Sequence[int], value: float) -> Value:
    """One number throughout."""
    return record(nodes.Fill(value), (), Value(tuple(shape)))


def pad(x: Value, before: Sequence[int], shape: Sequence[int]) -> Value:
    """x among zeros: moved by `before` along each axis, and cut where it would leave `shape`."""
    if not len(before) == len(shape) == len(x.shape):
        raise CaffeError(f"expected a start and a size for each axis of {x.shape}, found {before} and {shape}")
    return record(nodes.Pad(tuple(before)), (x,), Value(tuple(shape)))


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    """The parts, joined along an axis."""
    first = parts[0]
    axis = first.axis(axis)
    for x in parts:
        if len(x.shape) != len(first.shape) or with_size(x.shape, axis, first.shape[axis]) != first.shape:
            raise CaffeError(f"the parts may differ only along axis {axis}, found {first.shape} and {x.shape}")
    if len(parts) == 1:
        return first
    if all(x.constant for x in parts):
        return constant(np.concatenate([x.array for x in parts], axis))
    shape = with_size(first.shape, axis, sum(x.shape[axis] for x in parts))
    return record(nodes.Join(axis), tuple(parts), Value(shape))


def take(x: Value, axis: int, indices: Value) -> Value:
    """An entry along the axis for each index. A fraction is cut off, and an index that is out of range gives zeros."""
    axis = x.axis(axis)
    inputs = x, indices.reshape((indices.count,))
    return record(nodes.Gather(axis), inputs, Value(with_size(x.shape, axis, indices.count)))


def refuse_if(flags: Value, message: str) -> None:
    """Fail any pass in which one of the flags is above 0: for bad indices and the like."""
    if flags.count:
        record(nodes.Check(message), (flags,), Value(flags.shape))
