"""The nodes that move, pick or sum values."""

import math

import numpy as np

from caffe_lite.ops import nodes
from caffe_lite.ops.value import Node, View
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import END, Operand, Wire, integers


@convert.register
def _view(work: View, at: Site) -> Wire:
    kind = at.same(lambda node: node.work.kind)
    if kind in ("reshape", "unsqueeze"):  # OpenCV 4 loses a free batch in an Unsqueeze
        return at.sizes.reshaped(at.x, at.shapes)
    if kind == "broadcast":
        return _broadcast(at)
    if kind == "narrow":
        return _narrow(at)
    arguments = at.same(lambda node: node.work.arguments)
    if kind == "windows":
        axis, size, step = arguments
        starts = at.sizes.counting(at.each(lambda node: node.out.shape[axis])).unsqueeze(1) * integers(step)
        order = [*range(axis + 1), *range(axis + 2, at.x.rank + 1), axis + 1]
        return at.x.op("Gather", starts + integers(*range(size)), axis=axis).transpose(*order)
    return at.x.transpose(*arguments)


def _broadcast(at: Site) -> Wire:
    """An axis that stays as it is has 1, so that the batch need not be read: OpenCV 4 would take it for 1."""
    own = zip(*at.each(lambda node: (1,) * (len(node.out.shape) - at.x.rank) + node.inputs[0].shape))
    sizes = [(1,) * len(size) if size == before else size for size, before in zip(zip(*at.shapes), own)]
    return at.x.op("Expand", at.sizes.vector(list(zip(*sizes))))


def _narrow(at: Site) -> Wire:
    axis, step = at.same(lambda node: (node.work.arguments[0], node.work.arguments[3]))
    starts, stops = at.each(lambda node: node.work.arguments[1]), at.each(_stop)
    if step < 0 and len({*zip(starts, stops)}) == 1:  # OpenCV 4 slices only forwards
        return at.x.op("Gather", integers(*range(starts[0], max(stops[0], -1), step)), axis=axis)
    return at.x.op("Slice", at.sizes.integer(starts), at.sizes.integer(stops), integers(axis), integers(step))


def _stop(node: Node) -> int:
    """Just past the last entry. To ONNX, -1 would be the axis's last."""
    _, start, size, step = node.work.arguments
    stop = start + (size - 1) * step + (1 if step > 0 else -1)
    return stop if stop >= 0 else -END


@convert.register
def _copy(work: nodes.Copy, at: Site) -> Wire:
    is_reshaped = any(at.each(lambda node: node.inputs[0].shape != node.out.shape))
    return at.sizes.reshaped(at.x, at.shapes) if is_reshaped else at.x


@convert.register
def _fill(work: nodes.Fill, at: Site) -> Wire:
    return at.filled(at.sizes.number(at.each(lambda node: float(node.work.value))))


@convert.register
def _pad(work: nodes.Pad, at: Site) -> Wire:
    def pads(node: Node) -> list[int]:
        sides = zip(node.out.shape, node.inputs[0].shape, node.work.before)
        return [*node.work.before, *(out - size - before for out, size, before in sides)]

    amounts = at.sizes.vector(at.each(pads))
    return at.x.pad(*amounts.reshape(2, -1)) if isinstance(amounts, np.ndarray) else at.x.op("Pad", amounts)


@convert.register
def _join(work: nodes.Join, at: Site) -> Wire:
    return at.graph.op("Concat", *at.inputs, axis=work.axis)


@convert.register
def _gather(work: nodes.Gather, at: Site) -> Wire:
    length = at.x.dims[work.axis]
    known = at.graph.constants.get(at.inputs[1].name)
    if known is not None and length is not None:
        is_inside = (known >= 0) & (known < length)
        zeros = [int(axis == work.axis and not is_inside.all()) for axis in range(at.x.rank)]  # for those outside
        indices = np.where(is_inside, known, length).astype(np.int64)
        return at.x.pad([0] * at.x.rank, zeros).op("Gather", indices, axis=work.axis)
    lengths = at.each(lambda node: float(node.inputs[0].shape[work.axis]))
    return gathered(at.x, at.inputs[1].below(length), work.axis, at.sizes.number(lengths))


def gathered(x: Wire, indices: Wire, axis: int, length: Operand) -> Wire:
    """By a vector of floats, of which those that are out of range give zeros."""
    is_inside = indices.op("GreaterOrEqual", 0.0).op("And", indices.op("Less", length))
    taken = x.op("Gather", is_inside.op("Where", indices, 0.0).to_integer(), axis=axis)
    return is_inside.reshape(None, *[1] * (x.rank - axis - 1)).op("Where", taken, 0.0)


@convert.register
def _reduce(work: nodes.Reduce, at: Site) -> Wire:
    axes = sorted(set(at.same(lambda node: node.work.axes)))
    is_mean = work.kind == "sum" and bool(axes) and np.allclose(at.each(_sum_of_factors), 1, rtol=1e-9)
    if at.x.rank == 4 and axes == [2, 3] and (is_mean or work.kind == "max"):
        return at.x.op("GlobalAveragePool" if is_mean else "GlobalMaxPool")
    x = at.x
    for end in range(len(axes), 0, -2):  # OpenCV 4 gets three axes at once wrong
        some = axes[max(end - 2, 0) : end]
        if work.kind == "max":
            x = x.op("ReduceMax", axes=some)
        elif is_mean:
            x = x.op("ReduceMean", axes=some)
        else:
            x = x.sum(some)
    return x if is_mean else x.times(at.sizes.number(at.each(lambda node: float(node.work.factor))))


def _sum_of_factors(node: Node) -> float:
    return node.work.factor * math.prod(node.inputs[0].shape) / node.out.count


@convert.register
def _softmax(work: nodes.Softmax, at: Site) -> Wire:
    return at.x.op("Softmax", axis=work.axis)


@convert.register
def _top_k(work: nodes.TopK, at: Site) -> Wire:
    """The last wins a tie in Caffe and the first in TopK, so that ranks the reversed axis."""
    at.graph.has_jumps = True
    x, (axis, k) = at.x, at.same(lambda node: node.work)
    if k == 1:
        indices, values = x.op("ArgMax", axis=axis, select_last_index=1), x.op("ReduceMax", axes=[axis])
    else:
        backwards = x.op("Slice", *map(integers, (-1, -END, axis, -1)))
        values, from_the_end = at.graph.node("TopK", [backwards, integers(k)], 2, axis=axis)
        indices = at.sizes.integer(at.each(lambda node: node.inputs[0].shape[axis] - 1)) - from_the_end
    return at.sizes.reshaped(indices.to_float().join(values, axis=0), at.shapes)


@convert.register
def _sparse_product(work: nodes.SparseProduct, at: Site) -> Wire:
    """Each entry's term is added to its row. A row before the first and one after the last take those of none."""
    x, starts, sources, weights = at.inputs
    rows, terms = at.same(lambda node: (node.out.shape[0], node.inputs[2].count))
    starts, entries = starts.reshape(rows + 1, 1), np.arange(terms, dtype=np.float32)
    if (known := at.node.inputs[1].constant) is None:
        targets = starts.op("LessOrEqual", entries).to_integer().sum([0], keep=False)
    else:
        targets = at.graph.constant(np.searchsorted(known.array.reshape(-1), entries, "right").astype(np.int64))
    available = at.sizes.number(at.each(lambda node: float(node.inputs[0].shape[0])))
    products = gathered(x, sources.reshape(terms), 0, available) * weights.reshape(terms, 1)
    zeros = at.graph.op("Expand", 0.0, at.sizes.vector([(rows + 2, shape[1]) for shape in at.shapes]))
    return zeros.op("ScatterND", targets.unsqueeze(1), products, reduction="add").slice({0: (1, -1)})
