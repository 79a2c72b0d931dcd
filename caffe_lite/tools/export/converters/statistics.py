"""Layers that normalise, reduce or rank."""

import numpy as np

from caffe_lite.layers.argmax import ArgMaxLayer
from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.bn import BNLayer
from caffe_lite.layers.lrn import LRNLayer
from caffe_lite.layers.mvn import MVNLayer
from caffe_lite.layers.normalize import NormalizeLayer
from caffe_lite.layers.reduction import ReductionLayer
from caffe_lite.layers.softmax import SoftmaxLayer
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.converters.elementwise import per_channel
from caffe_lite.tools.export.converters.operations import by_operations
from caffe_lite.tools.export.graph import END, Value, count, fixed, integers


def _by_the_batch(x: Value, eps: float) -> Value:
    axes = [axis for axis in range(x.rank) if axis != 1]
    centred = x - x.mean(axes)
    return centred / ((centred * centred).mean(axes) + eps).op("Sqrt")


def _affine(x: Value, rank: int, scale: np.ndarray | float = 1, shift: np.ndarray | float = 0) -> Value:
    return x * per_channel(scale, rank) + per_channel(shift, rank)


def _by_stored(
    x: Value,
    eps: float,
    mean: np.ndarray,
    variance: np.ndarray,
    scale: np.ndarray | float = 1,
    shift: np.ndarray | float = 0,
) -> Value:
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + eps)
        return _affine(x, x.rank, factor, shift - mean * factor)


@converter.register
def _batch_norm(layer: BatchNormLayer, site: Site) -> Value:
    mean, variance, *affine = layer.stored_values()
    if layer.use_global_stats:
        return _by_stored(site.x, layer.eps, mean, variance, *affine)
    standard = _by_the_batch(site.x, layer.eps)
    return _affine(standard, site.x.rank, *affine) if affine else standard


@converter.register
def _bn(layer: BNLayer, site: Site) -> Value | list[Value]:
    if len(site.top) > 1:
        return by_operations(layer, site)
    scale, shift, *stored = (array.reshape(-1) for array in site.weights)
    if layer.uses_the_batch:
        return _affine(_by_the_batch(site.x, layer.eps), site.x.rank, scale, shift)
    return (
        _by_stored(site.x, layer.eps, stored[0], stored[1], scale, shift)
        if stored
        else _affine(site.x, site.x.rank, scale, shift)
    )


@converter.register
def _lrn(layer: LRNLayer, site: Site) -> Value:
    x, side, half = site.x, layer.size, layer.size // 2
    if layer.across and min(layer.alpha, layer.beta) > 0:  # as ONNX Runtime requires
        return x.op("LRN", size=side, alpha=layer.alpha, beta=layer.beta, bias=layer.k)
    if layer.across:
        planes = (x * x).reshape(x.dims[0], 1, x.dims[1], count(x.dims[2:]))
        mean = planes.op("AveragePool", kernel_shape=[side, 1], pads=[half, 0] * 2, count_include_pad=1)
        mean = mean.reshape(*x.dims)
    else:
        mean = (x * x).op("AveragePool", kernel_shape=[side, side], pads=[half] * 4, count_include_pad=1)
    return x * (layer.k + layer.alpha * mean).op("Pow", -layer.beta)


@converter.register
def _normalize(layer: NormalizeLayer, site: Site) -> Value:
    x, param = site.x, layer.param
    y = x / ((x * x).sum(range(1, x.rank if param.across_spatial else 2)) + param.eps).op("Sqrt")
    return y * per_channel(site.weights[0], x.rank) if site.weights else y


@converter.register
def _mvn(layer: MVNLayer, site: Site) -> Value:
    x, param = site.x.reshape(*site.top[0]), layer.layer_param.mvn_param
    axes = range(1 if param.across_channels else 2, x.rank)
    centred = x - x.mean(axes)
    return centred / ((centred * centred).mean(axes).op("Sqrt") + param.eps) if param.normalize_variance else centred


@converter.register
def _reduction(layer: ReductionLayer, site: Site) -> Value:
    x, param, axes = site.x, layer.layer_param.reduction_param, range(len(site.top[0]), site.x.rank)
    x = x.op("Abs") if param.operation == param.ASUM else x * x if param.operation == param.SUMSQ else x
    return (x.mean if param.operation == param.MEAN else x.sum)(axes, keep=False).times(param.coeff)


@converter.register
def _softmax(layer: SoftmaxLayer, site: Site) -> Value:
    return site.x.op("Softmax", axis=layer.layer_param.softmax_param.axis % site.x.rank)


@converter.register
def _argmax(layer: ArgMaxLayer, site: Site) -> Value:
    site.graph.has_jumps = True
    x, param = site.x, layer.param
    if param.HasField("axis"):
        return _ranking(x, param.axis % x.rank, param.top_k)[param.out_max_val]
    indices, values = _ranking(x.reshape(x.dims[0], 1, count(x.dims[1:])), 2, param.top_k)
    return (indices.op("Concat", values, axis=1) if param.out_max_val else indices).reshape(*site.top[0])


def _ranking(x: Value, axis: int, k: int) -> tuple[Value, Value]:
    """Indices and values. The last wins a tie in Caffe and the first in TopK, so that ranks the reversed axis."""
    if k == 1:
        return x.op("ArgMax", axis=axis, select_last_index=1).to_float(), x.op("ReduceMax", axes=[axis])
    (length,), backwards = fixed([x.dims[axis]]), x.op("Slice", *map(integers, (-1, -END, axis, -1)))
    values, indices = x.graph.node("TopK", [backwards, integers(k)], 2, axis=axis)
    return length - 1 - indices.to_float(), values
