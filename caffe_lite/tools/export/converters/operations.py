"""Layers that ONNX has no operator for, written as the operations that their Forward_cpu records."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import StandIn
from caffe_lite.core.options import Options
from caffe_lite.core.weights import Weights
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import formula, named_kernels, nodes, sampling
from caffe_lite.ops.value import Map, Node, Recorder, View
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.converters.base import Site
from caffe_lite.tools.export.graph import Graph, Operand, Value, fixed, integers

_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "pow": "Pow", "negate": "Neg", "abs": "Abs",
    "less": "Less", "less_equal": "LessOrEqual", "where": "Where", "at_least": "Max", "at_most": "Min",
    "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh",
}  # fmt: skip


def record(layer: OpsLayer, site: Site, bottom: Sequence[StandIn], top: Sequence[StandIn]) -> list[Node]:
    for blob in bottom:
        blob.value = ops.Value(blob.shape)
    weights = {blob: Weights(array) for blob, array in zip(layer.blobs, site.weights)}
    recorder = Recorder(Options(threads=1), None, weights)
    recorder.run(layer.Forward_cpu, list(bottom), list(top))
    return recorder.nodes


def written_formula(graph: Graph, work: Map, values: Sequence[ops.Value], inputs: Sequence[Value]) -> Value:
    steps, numbers = formula.trace(work.formula(values), len(inputs))
    leaves: dict[str, Sequence[Operand]] = {"tensor": inputs, "number": numbers}
    results: list[Operand] = []
    for operation, arguments in steps:
        if operation in leaves:
            results.append(leaves[operation][arguments[0]])
        else:
            results.append(graph.op(_OPERATORS[operation], *(results[index] for index in arguments)))
    return graph.constant(results[-1])


def by_operations(layer: OpsLayer, site: Site) -> list[Value]:
    """Operations know their shapes, so this fixes the batch size."""
    graph = site.graph
    bottom = [StandIn(fixed(x.dims)) for x in site.bottom]
    top = [StandIn(fixed(dims)) for dims in site.top]
    recorded = record(layer, site, bottom, top)
    made = {blob.value: x for blob, x in zip(bottom, site.bottom)}

    def read(value: ops.Value) -> Value:
        return made[value] if value.constant is None else graph.constant(value.array)

    for node in recorded:
        if not isinstance(node.work, nodes.Check):  # ONNX has no way to refuse a value
            made[node.out] = _write(node.work, node, graph, *map(read, node.inputs)).known_as(node.out.shape)
    return [read(blob.value) for blob in top]


@functools.singledispatch
def _write(work: Any, node: Node, graph: Graph, *inputs: Value) -> Value:
    raise NotImplementedError(f"no ONNX form is written for {type(work).__name__}")


@_write.register
def _map(work: Map, node: Node, graph: Graph, *inputs: Value) -> Value:
    return written_formula(graph, work, node.inputs, inputs)


@_write.register
def _view(work: View, node: Node, graph: Graph, x: Value) -> Value:
    if work.kind == "permute":
        return x.transpose(*work.arguments)
    if work.kind == "broadcast":
        return x.op("Expand", integers(*node.out.shape))
    if work.kind == "narrow":
        axis, start, size, step = work.arguments
        return x.op("Gather", start + step * np.arange(size, dtype=np.int64), axis=axis)
    assert work.kind in ("reshape", "unsqueeze"), work.kind
    return x.reshape(*node.out.shape)


@_write.register
def _fill(work: nodes.Fill, node: Node, graph: Graph) -> Value:
    return graph.op("Expand", work.value, integers(*node.out.shape))


@_write.register
def _pad(work: nodes.Pad, node: Node, graph: Graph, x: Value) -> Value:
    return _padded(x, work.before, node.out.shape)


def _padded(x: Value, before: Sequence[int], shape: Sequence[int], value: float = 0) -> Value:
    """What does not fit the shape is cut off."""
    return x.pad(before, [out - size - start for out, size, start in zip(shape, fixed(x.dims), before)], value)


@_write.register
def _join(work: nodes.Join, node: Node, graph: Graph, *inputs: Value) -> Value:
    return graph.op("Concat", *inputs, axis=work.axis)


@_write.register
def _reduce(work: nodes.Reduce, node: Node, graph: Graph, x: Value) -> Value:
    return (x.op("ReduceMax", axes=work.axes) if work.kind == "max" else x.sum(work.axes)).times(work.factor)


@_write.register
def _gather(work: nodes.Gather, node: Node, graph: Graph, x: Value, _: Value) -> Value:
    """An index that is out of range reads a 0 that is put at the end."""
    size, indices = node.inputs[0].shape[work.axis], node.inputs[1].array.astype(np.int64)
    is_inside = (indices >= 0) & (indices < size)
    after = [int(axis == work.axis and not is_inside.all()) for axis in range(x.rank)]
    return x.pad([0] * x.rank, after).op("Gather", np.where(is_inside, indices, size), axis=work.axis)


def _under_windows(x: Value, window: ops.Window, shape: Shape, outside: float = 0) -> Value:
    reach = [(size - 1) * step + extent for size, step, extent in zip(shape[2:], window.stride, window.extent)]
    return _padded(x, (0, 0, *window.pad), (*fixed(x.dims[:2]), *reach), outside)


@_write.register
def _convolve(work: nodes.Convolve, node: Node, graph: Graph, x: Value) -> Value:
    kernel, window = work.weights.array.reshape(work.weights.shape), work.window
    bias = [] if work.epilogue.shift is None else [work.epilogue.shift]
    groups = node.inputs[0].shape[1] // kernel.shape[1]
    padded = _under_windows(x, window, node.out.shape)
    return padded.op("Conv", kernel, *bias, strides=window.stride, dilations=window.dilation, group=groups)


@_write.register
def _deconvolve(work: nodes.Deconvolve, node: Node, graph: Graph, x: Value) -> Value:
    kernel = work.weights.array.reshape(work.weights.shape)
    return x.op("ConvTranspose", kernel, strides=work.window.stride, group=node.out.shape[1] // kernel.shape[1])


@_write.register
def _pool(work: nodes.Pool, node: Node, graph: Graph, x: Value) -> Value:
    window, shape = work.window, node.out.shape
    settings = {"kernel_shape": window.kernel, "strides": window.stride}
    if work.kind == "max":
        return _under_windows(x, window, shape, float(np.finfo(np.float32).min)).op("MaxPool", **settings)
    shares = []
    for size, side, step, pad, (low, high) in zip(shape[2:], window.kernel, window.stride, window.pad, work.counted):
        starts = np.arange(size) * step - pad
        shares.append((np.minimum(starts + side, high) - np.maximum(starts, low)) / side)
    return _under_windows(x, window, shape).op("AveragePool", **settings) / np.outer(*shares).astype(np.float32)


@_write.register
def _kernel(work: nodes.NamedKernel, node: Node, graph: Graph, *inputs: Value) -> Value:
    return _KERNELS[work.launch](node.out.shape, *inputs, *work.settings)


def _sample(shape: Shape, x: Value, images: Value, rows: Value, columns: Value, repeats_border: bool) -> Value:
    x.graph.has_jumps = True
    count, channels, height, width = fixed(x.dims)
    pixels = x.transpose(0, 2, 3, 1).reshape(count * height * width, channels)
    first = images.to_integer().unsqueeze(1, 2) * integers(height * width)
    terms = [
        pixels.op("Gather", first + row * integers(width) + column) * (row_weight * column_weight).unsqueeze(3)
        for (row, row_weight), (column, column_weight) in itertools.product(
            _neighbours(rows, height, repeats_border), _neighbours(columns, width, repeats_border)
        )
    ]
    return sum(terms[1:], terms[0]).transpose(0, 3, 1, 2)


def _neighbours(places: Value, size: int, repeats_border: bool) -> list[tuple[Value, Value]]:
    """The two pixels along an axis that each place reads, and their weights."""
    low, high = (0.0, size - 1.0) if repeats_border else (-1.0, float(size))
    places = places.op("IsNaN").op("Where", -2.0, places.op("Clip", low, high))
    found = []
    for pixel in places.op("Floor"), places.op("Floor") + 1.0:
        inside = pixel.op("Clip", 0.0, size - 1.0)
        found.append((inside.to_integer(), inside.op("Equal", pixel).to_float() * (1.0 - (places - pixel).op("Abs"))))
    return found


def _correlate(shape: Shape, a: Value, b: Value, reach: int, step: int, subtracts: bool) -> Value:
    margins = 0, 0, reach * step, reach * step
    padded, sums = b.pad(margins, margins), []
    for row, column in itertools.product(range(0, 2 * reach * step + 1, step), repeat=2):
        moved = padded.slice({2: (row, row + shape[2]), 3: (column, column + shape[3])})
        sums.append(((a - moved).op("Abs") if subtracts else a * moved).sum([1]))
    return a.graph.op("Concat", *sums, axis=1)


def _interpolate(shape: Shape, x: Value) -> Value:
    absent = x.graph.absent
    return x.op(
        "Resize", absent, absent, integers(*shape), mode="linear", coordinate_transformation_mode="align_corners"
    )


def unpooled(shape: Sequence[int | None], x: Value, mask: Value) -> Value:
    n, channels, *size = shape
    pixels, out_pixels = math.prod(fixed(x.dims[2:])), math.prod(fixed(size))
    values, positions = x.reshape(n, channels, pixels), mask.below(out_pixels).reshape(n, channels, pixels)
    planes = x.graph.op("Concat", values.op("Shape", end=2), integers(out_pixels), axis=0).op("ConstantOfShape")
    return planes.op("ScatterElements", positions.to_integer(), values, axis=2).reshape(*shape)


_KERNELS: dict[Callable[..., Any], Callable[..., Value]] = {
    sampling.launch_sample: _sample,
    sampling.launch_correlate: _correlate,
    named_kernels.launch_interpolate: _interpolate,
    named_kernels.launch_unpool: unpooled,
}
