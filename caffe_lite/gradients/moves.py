"""The rules for nodes that move, pick or sum values."""

import numpy as np

from caffe_lite.gradients.rules import Part, Site, gradient, spread, summed_to
from caffe_lite.ops import nodes
from caffe_lite.ops.value import View


def _along(axis: int, start: int, size: int, step: int = 1) -> tuple[slice, ...]:
    stop = start + size * step
    return *[slice(None)] * axis, slice(start, stop if stop >= 0 else None, step)


@gradient.register
def _view(work: View, at: Site) -> np.ndarray | Part:
    if work.kind == "permute":
        return at.dy.transpose(np.argsort(work.arguments))
    if work.kind == "narrow":
        return Part(_along(*work.arguments), at.dy)
    if work.kind == "broadcast":
        return summed_to(at.shape, at.dy)
    if work.kind == "windows":
        axis, size, step = work.arguments
        sources = np.arange(at.dy.shape[axis])[:, None] * step + np.arange(size)
        taps = np.moveaxis(at.dy, -1, axis + 1).reshape(*at.shape[:axis], sources.size, *at.shape[axis + 1 :])
        return spread(taps, axis, at.shape[axis], sources)
    return at.dy.reshape(at.shape)


@gradient.register
def _copy(work: nodes.Copy, at: Site) -> np.ndarray:
    return at.dy.reshape(at.shape)


@gradient.register
def _join(work: nodes.Join, at: Site) -> np.ndarray:
    start = sum(part.shape[work.axis] for part in at.node.inputs[: at.which])
    return at.dy[_along(work.axis, start, at.shape[work.axis])]


@gradient.register
def _pad(work: nodes.Pad, at: Site) -> Part:
    kept, moved = [], []
    for before, size, room in zip(work.before, at.shape, at.dy.shape):
        first = max(-before, 0)
        stop = max(min(size, room - before), first)
        kept.append(slice(first, stop))
        moved.append(slice(first + before, stop + before))
    return Part(tuple(kept), at.dy[tuple(moved)])


@gradient.register
def _gather(work: nodes.Gather, at: Site) -> np.ndarray | None:
    return None if at.which else spread(at.dy, work.axis, at.shape[work.axis], at.x(1))


@gradient.register
def _reduce(work: nodes.Reduce, at: Site) -> np.ndarray:
    if work.kind == "sum":
        return np.broadcast_to(at.dy * np.float32(work.factor), at.shape)
    axes = sorted(set(work.axes))
    last = range(-len(axes), 0)
    x = np.moveaxis(at.x(), axes, last)
    rows = x.reshape(at.dy.size, -1)
    is_first_largest = np.arange(rows.shape[1]) == rows.argmax(1)[:, None]
    return at.dy * np.moveaxis(is_first_largest.reshape(x.shape), last, axes)


@gradient.register
def _top_k(work: nodes.TopK, at: Site) -> np.ndarray:
    dx = np.zeros(at.shape, np.float32)
    np.put_along_axis(dx, at.y()[0].astype(int), at.dy[1], work.axis)
    return dx


@gradient.register
def _softmax(work: nodes.Softmax, at: Site) -> np.ndarray:
    y = at.y()
    return y * (at.dy - (at.dy * y).sum(work.axis, keepdims=True))


@gradient.register
def _sparse_product(work: nodes.SparseProduct, at: Site) -> np.ndarray | None:
    if at.which not in (0, 3):
        return None
    x, starts, sources, weights = at.x(0), at.x(1).reshape(-1), at.x(2).reshape(-1), at.x(3).reshape(-1)
    rows = np.searchsorted(starts, np.arange(len(sources)), "right") - 1
    (entries,) = np.nonzero((rows >= 0) & (rows < len(at.dy)) & (sources >= 0) & (sources < len(x)))
    dy, read = at.dy[rows[entries]], sources[entries].astype(int)
    dx = np.zeros(at.shape, np.float32)
    if at.which:
        dx.flat[entries] = (dy * x[read]).sum(1)
    else:
        np.add.at(dx, read, dy * weights[entries, None])
    return dx
