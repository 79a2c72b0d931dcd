"""The nodes with a kernel of their own, which has one name in cpu/kernels/ and in acl/kernels/."""

import math

import numpy as np

from caffe_lite.backend.base import CHANNELS_LAST, Backend
from caffe_lite.backend.rules import Task, lower
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.weights import Weights
from caffe_lite.ops import nodes
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div

_TYPICAL_BIN = 8  # pixels in a bin of a region, for the estimate of the work


@lower.register
def _gather(work: nodes.Gather, task: Task) -> Tensor:
    backend, (x, indices) = task.backend, task.inputs
    x = x if x.is_dense else backend.contiguous(x)
    out = backend.empty(task.node.out.shape, x.order)
    inner = math.prod(x.shape[axis] for axis in x.order[x.order.index(work.axis) + 1 :])
    backend.launch_rows(
        "take", out.count // inner, inner, 1,
        x=x, indices=backend.contiguous(indices), y=out,
        available=x.shape[work.axis], length=indices.count, inner=inner,
    )  # fmt: skip
    return out


@lower.register
def _top_k(work: nodes.TopK, task: Task) -> Tensor:
    backend, x, (axis, k) = task.backend, task.x, work
    others = [other for other in x.order if other != axis]  # in the order in which they lie, which may save a copy
    length = x.shape[axis]
    ranking = backend.empty(task.node.out.shape, [*(other + 1 for other in others), 0, axis + 1])
    rows = backend.contiguous(x.permute(*others, axis))
    backend.launch("top_k", x.count // length, length * k.bit_length(), x=rows, y=ranking, length=length, k=k)
    return ranking


@lower.register
def _interpolate(work: nodes.Interpolate, task: Task) -> Tensor:
    backend, out = task.backend, task.result()
    x = task.x if task.x.strides[1] == 1 else backend.channels_last(task.x)
    n, channels, out_height, out_width = out.shape
    height, width = x.shape[2:]
    backend.launch(
        "interpolate", n * out_height * out_width, channels,
        x=x, image_stride=x.strides[0], row_stride=x.strides[2], pitch=x.strides[3], height=height, width=width,
        row_step=_step(height, out_height), column_step=_step(width, out_width),
        y=out, channels=channels, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out


def _step(size: int, out_size: int) -> float:
    return (size - 1) / (out_size - 1) if out_size > 1 else 0.0


@lower.register
def _connect_locally(work: nodes.ConnectLocally, task: Task) -> Tensor:
    backend, window, out = task.backend, work.window, task.result()
    x, (weights, bias) = backend.channels_last(task.x), task.inputs[1:]
    n, outputs, out_height, out_width = out.shape
    backend.launch(
        "local_connect", n * out_height * out_width, math.prod(weights.shape[1:]),
        x=x, pitch=x.pitch, inputs=x.shape[1], height=x.shape[2], width=x.shape[3],
        weights=weights, bias=bias, side=window.kernel[0], stride=window.stride[0], pad=window.pad[0],
        y=out, outputs=outputs, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out


@lower.register
def _positions_of_maxima(work: nodes.PositionsOfMaxima, task: Task) -> Tensor:
    x, window, mask = task.backend.channels_last(task.x), work.window, task.result()
    task.backend.launch(
        "pooling_mask", mask.count, math.prod(map(min, window.kernel, x.shape[2:])),
        x=x, pitch=x.pitch, height=x.shape[2], width=x.shape[3], channels=x.shape[1],
        y=mask, out_height=mask.shape[2], out_width=mask.shape[3],
        kernel_height=window.kernel[0], kernel_width=window.kernel[1],
        row_stride=window.stride[0], column_stride=window.stride[1], pad_top=window.pad[0], pad_left=window.pad[1],
    )  # fmt: skip
    return mask


@lower.register
def _unpool(work: nodes.Unpool, task: Task) -> Tensor:
    backend, out = task.backend, task.result()
    x, mask = map(backend.channels_last, task.inputs)
    strays = (_unpool_in_order if backend.name == "cpu" else _unpool_by_claims)(backend, x, mask, out)
    backend.refuse_if(strays, f"the mask points outside the size {out.shape[2:]}: give the pooled map's size")
    return out


def _unpool_in_order(backend: Backend, x: Tensor, mask: Tensor, out: Tensor) -> Tensor:
    n, channels, height, width = x.shape
    strays = backend.empty((n * ceil_div(channels, LINE),))
    backend.launch(
        "unpool", strays.count, height * width * LINE,
        x=x, pitch=x.pitch, mask=mask, mask_pitch=mask.pitch, pixels=height * width, channels=channels, block=LINE,
        y=backend.fill(out, 0), out_pixels=math.prod(out.shape[2:]), strays=strays,
    )  # fmt: skip
    return strays


def _unpool_by_claims(backend: Backend, x: Tensor, mask: Tensor, out: Tensor) -> Tensor:
    """A device's items run in no order, and yet the last value that names a place must win it."""
    claims, strays = backend.fill(backend.empty((out.count,)), 0), backend.empty((x.count,))
    backend.launch(
        "unpool_claims", x.count, 1,
        mask=mask, pitch=mask.pitch, pixels=math.prod(x.shape[2:]), channels=x.shape[1],
        claims=claims, out_pixels=math.prod(out.shape[2:]), strays=strays,
    )  # fmt: skip
    backend.launch("unpool", out.count, 1, x=x, pitch=x.pitch, claims=claims, channels=x.shape[1], y=out)
    return strays


@lower.register
def _pool_regions(work: nodes.PoolRegions, task: Task) -> Tensor:
    backend, out = task.backend, task.result()
    x, regions = backend.channels_last(task.x), backend.contiguous(task.inputs[1])
    images, _, height, width = x.shape
    rows, channels, out_height, out_width = out.shape
    backend.launch_rows(
        "roi_pooling", rows * out_height * out_width, channels, _TYPICAL_BIN,
        x=x, pitch=x.pitch, images=images, height=height, width=width,
        regions=regions, scale=work.scale, sensitive=int(work.is_sensitive),
        y=out, channels=channels, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out


@lower.register
def _sample(work: nodes.Sample, task: Task) -> Tensor:
    backend, out = task.backend, task.result()
    x = backend.channels_last(task.x)
    rows, columns, *given = map(backend.contiguous, task.inputs[1:])
    maps, channels = out.shape[:2]
    images = given[0] if given else backend.constant(Weights(np.arange(maps)), (maps,))
    backend.launch(
        "sample", rows.count, 4 * channels,
        x=x, pitch=x.pitch, count=x.shape[0], height=x.shape[2], width=x.shape[3],
        images=images, rows=rows, columns=columns, points=math.prod(out.shape[2:]),
        repeats_border=int(work.repeats_border), y=out, channels=channels,
    )  # fmt: skip
    return out


@lower.register
def _correlate(work: nodes.Correlate, task: Task) -> Tensor:
    backend, (a, b), out = task.backend, task.inputs, task.result()
    n, channels, height, width = a.shape
    margin = work.reach * work.step
    a = a if a.pitch == channels else backend.copy(a, backend.empty(a.shape, CHANNELS_LAST))
    b = backend.pad(b, (0, 0, margin, margin), (n, channels, height + 2 * margin, width + 2 * margin), CHANNELS_LAST)
    results = out.shape[1] if backend.name == "cpu" else 1  # of an item
    backend.launch(
        "correlate", out.count // results, results * channels,
        a=a, b=b, channels=channels, height=height, width=width, side=2 * work.reach + 1, step=work.step,
        subtracts=int(work.subtracts), y=out,
    )  # fmt: skip
    return out


@lower.register
def _sparse_product(work: nodes.SparseProduct, task: Task) -> Tensor:
    backend, out = task.backend, task.result()
    x, starts, sources, weights = map(backend.contiguous, task.inputs)
    results = x.shape[1] if backend.name == "cpu" else 1  # of an item
    backend.launch(
        "sparse_product", out.count // results, results * (sources.count / starts.count + 1),
        x=x, available=x.shape[0], length=x.shape[1], starts=starts, sources=sources, weights=weights,
        terms=sources.count, y=out,
    )  # fmt: skip
    return out
