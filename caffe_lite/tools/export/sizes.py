"""Numbers that follow a free size, as ONNX computes them when it runs.

A layer is recorded at three shapes or more, so each of its numbers is known as many times. Two of them give a formula
in the sizes that its wires have, and the others confirm it.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.graph import Dims, NeedsFixedSizes, OnnxGraph, Operand, Wire, integers

Size = tuple[int, ...]  # in each recording


def dims_of(shapes: Iterable[Shape]) -> Dims:
    return tuple(size[0] if len(set(size)) == 1 else None for size in zip(*shapes))


class Sizes:
    """Of one layer. Sizes from elsewhere in the net might equal its own in the recordings alone."""

    def __init__(self, graph: OnnxGraph) -> None:
        self.graph = graph
        self._axes: dict[Size, tuple[Wire, int]] = {}  # the first wire that has each
        self._of_wires: dict[str, list[Size]] = {}

    def noted(self, wire: Wire, shapes: Sequence[Shape]) -> Wire:
        """The same wire, with its dims."""
        self._of_wires[wire.name] = list(zip(*shapes))
        for axis, size in enumerate(zip(*shapes)):
            if len(set(size)) > 1:
                self._axes.setdefault(size, (wire, axis))
        return wire.known_as(dims_of(shapes))

    def reshaped(self, x: Wire, shapes: Sequence[Shape]) -> Wire:
        dims = dims_of(shapes)
        if dims.count(None) + (0 in dims) <= 1:
            return x.reshape(*dims)
        own = self._of_wires.get(x.name, [])
        is_copied = [own[axis : axis + 1] == [size] for axis, size in enumerate(zip(*shapes))]
        spelled = [size or (0 if copied else -1) for size, copied in zip(dims, is_copied)]
        if 0 not in dims and spelled.count(-1) <= 1:  # to Reshape, 0 is the same size and -1 is the rest
            reshaped = x.op("Reshape", integers(*spelled))
        else:
            reshaped = x.op("Reshape", self.vector(shapes), allowzero=1)
        return Wire(x.graph, reshaped.name, dims, x.source)

    def vector(self, lists: Sequence[Sequence[int]]) -> Operand:
        """Of int64, from its entries in each recording."""
        if None not in dims_of(map(tuple, lists)):
            return integers(*lists[0])
        return self.graph.op("Concat", *map(self.integer, zip(*lists)), axis=0)

    def integer(self, size: Size) -> Operand:
        """A vector of one."""
        if len(set(size)) == 1:
            return integers(size[0])
        if size in self._axes:
            return self._read(size)
        products = (itertools.combinations_with_replacement(self._axes, length) for length in (1, 2, 3))
        for factors in itertools.chain(*products):
            known = [math.prod(each) for each in zip(*factors)]
            low, high = known.index(min(known)), known.index(max(known))
            slope = Fraction(size[high] - size[low], known[high] - known[low] or 1)
            offset = size[0] - slope * known[0]
            if offset.denominator == 1 and all(ours == slope * theirs + offset for ours, theirs in zip(size, known)):
                scaled = math.prod(map(self._read, factors), start=self.graph.constant(integers(slope.numerator)))
                return scaled / integers(slope.denominator) + integers(int(offset))
        raise NeedsFixedSizes

    def number(self, values: Sequence[float]) -> Operand:
        """A float that is fixed, or in proportion to a size or to its inverse.

        Or else a whole number as above, its root, or the inverse of either, as in 1 / (n - 1).
        """
        if np.array_equal(values, [values[0]] * len(values), equal_nan=True):
            return values[0]
        for size, power in itertools.product(self._axes, (1, -1)):
            factors = [value * known**-power for value, known in zip(values, size)] if all(size) else [0, 1]
            if np.allclose(factors, factors[0], rtol=1e-6, atol=0):
                known = self._read(size).to_float().reshape()
                return factors[0] * known if power == 1 else factors[0] / known
        for power in 1, -1, 2, -2:
            raised = np.power(values, float(power)) if power == 1 or min(values) > 0 else np.array(np.nan)
            if np.allclose(raised, raised.round(), rtol=1e-12, atol=0):
                whole = self.graph.constant(self.integer(tuple(map(round, raised)))).to_float().reshape()
                return whole if power == 1 else whole.op("Pow", 1 / power)
        raise NeedsFixedSizes

    def constant(self, arrays: Sequence[np.ndarray]) -> Wire:
        """One that is the same in each recording, or that repeats or counts along the axes that grow."""
        shapes = [array.shape for array in arrays]
        if len(set(map(len, shapes))) > 1:
            raise NeedsFixedSizes
        dims = dims_of(shapes)
        start = arrays[0][(*(slice(1 if size is None else None) for size in dims), ...)]
        if all(_are_equal(array, start) for array in arrays):
            first = self.graph.constant(start)
            return self.noted(first.op("Expand", self.vector(shapes)), shapes) if None in dims else first
        if dims.count(None) == 1 and shapes[0][dims.index(None)] > 1:
            axis = dims.index(None)
            step, lined_up = arrays[0].take([1], axis) - start, [1] * (len(dims) - axis - 1)
            if all(np.allclose(x, start + step * np.arange(x.shape[axis]).reshape(-1, *lined_up)) for x in arrays):
                steps = self.counting(tuple(shape[axis] for shape in shapes)).to_float().reshape(None, *lined_up)
                return self.noted(steps * step + start, shapes)
        raise NeedsFixedSizes

    def counting(self, size: Size) -> Wire:
        """0, 1, 2 and so on, as int64."""
        return self.graph.constant(self.integer(size)).counted()

    def _read(self, size: Size) -> Wire:
        wire, axis = self._axes[size]
        return wire.sizes(axis)


def _are_equal(array: np.ndarray, start: np.ndarray) -> bool:
    return np.array_equal(array, np.broadcast_to(start, array.shape), equal_nan=True)
