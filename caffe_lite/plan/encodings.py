"""Which encoding each value would have as bytes.

A node that only moves values hands on its inputs' encodings, so that it can move bytes. The others' are measured.
"""

from collections.abc import Sequence

import numpy as np

from caffe_lite.core.encoding import Encoding
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Copy, Join, Pool
from caffe_lite.ops.value import Node, View
from caffe_lite.plan.graph import Graph
from caffe_lite.support.shapes import Shape

Spread = np.ndarray  # an encoding's three rows, each of which broadcasts to its value's shape

_FOLLOWED_VIEWS = "reshape", "permute", "narrow", "unsqueeze", "broadcast"


def only_moves(node: Node) -> bool:
    work = node.work
    if isinstance(work, View):
        return work.kind in _FOLLOWED_VIEWS
    if isinstance(work, Pool):
        return work.only_chooses
    return isinstance(work, Copy | Join)


class Encodings:
    def __init__(self, graph: Graph) -> None:
        self.handed_on: set[Value] = set()
        self._spreads = {value: _spread(encoding, value.shape) for value, encoding in graph.encodings.items()}
        for node in reversed(graph.nodes_of(Join)):
            self._share_among_parts(node)
        for node in filter(only_moves, graph.nodes):
            is_known = self.exact if isinstance(node.work, Pool) else self.__contains__
            if node.out.count and all(map(is_known, node.inputs)):
                self._spreads[node.out] = _collapsed(_moved(node, [self._spreads[value] for value in node.inputs]))
                self.handed_on.add(node.out)

    def _share_among_parts(self, join: Node) -> None:
        """For parts that a pass has made, which nobody has measured."""
        if join.work.axis == 1 and (whole := self.exact(join.out)):
            start = 0
            for part in join.inputs:
                if part.count:
                    own = whole.select(slice(start, start + part.shape[1]))
                    self._spreads.setdefault(part, _spread(own, part.shape))
                start += part.shape[1]

    def __contains__(self, value: Value) -> bool:
        return value in self._spreads

    def exact(self, value: Value) -> Encoding | None:
        """None if it has none, or one that differs along other axes than the channels'."""
        spread = self._spreads.get(value)
        if spread is None or len(value.shape) < 2 or spread.size != 3 * spread.shape[2]:
            return None
        return Encoding.of_rows(np.broadcast_to(spread.reshape(3, -1), (3, value.shape[1])))

    def covering(self, value: Value) -> Encoding | None:
        """One that holds all of its values."""
        if value not in self or self.exact(value):
            return self.exact(value)
        rows = self._spreads[value].swapaxes(1, 2)
        rows = rows.reshape(3, rows.shape[1], -1)
        return Encoding.covering(np.broadcast_to(rows, (3, value.shape[1], rows.shape[2])))


def _spread(encoding: Encoding, shape: Shape) -> Spread:
    if encoding.channels != shape[1]:  # its axis 1 follows the input's size
        encoding = Encoding.covering(encoding.rows[:, None])
    return encoding.rows.reshape(3, 1, -1, *(1,) * (len(shape) - 2))


def _moved(node: Node, spreads: Sequence[Spread]) -> Spread:
    work, x = node.work, spreads[0]
    if isinstance(work, Pool):
        return x
    if isinstance(work, Join):
        sizes = np.max([spread.shape for spread in spreads], axis=0)
        parts = []
        for spread, value in zip(spreads, node.inputs):
            sizes[work.axis + 1] = value.shape[work.axis]
            parts.append(np.broadcast_to(spread, sizes))
        return np.concatenate(parts, work.axis + 1)
    if isinstance(work, Copy) or work.kind == "reshape":
        before, after = node.inputs[0].shape, node.out.shape
        if before[:1] == after[:1] and x.shape[1:2] == (1,):  # all samples are alike
            before, after = (1, *before[1:]), (1, *after[1:])
        return np.broadcast_to(x, (3, *before)).reshape(3, *after)
    if work.kind == "permute":
        return x.transpose(0, *(axis + 1 for axis in work.arguments))
    if work.kind == "narrow":
        axis, start, size, step = work.arguments
        return x if x.shape[axis + 1] == 1 else x.take(start + step * np.arange(size), axis + 1)
    if work.kind == "unsqueeze":
        return np.expand_dims(x, work.arguments[0] + 1)
    return x.reshape(3, *(1,) * (len(node.out.shape) + 1 - x.ndim), *x.shape[1:])


def _collapsed(spread: Spread) -> Spread:
    """With size 1 along the axes on which nothing differs."""
    for axis in reversed(range(1, spread.ndim)):
        first = spread.take([0], axis)
        if spread.shape[axis] > 1 and (spread == first).all():
            spread = first
    return spread
