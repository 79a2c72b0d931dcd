"""A net as tables: of its layers, and of its plan, which has a row for each node after the passes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from caffe_lite.assembly.wiring import Wiring
from caffe_lite.blob import Blob
from caffe_lite.core.dtypes import FLOAT32, FLOATS
from caffe_lite.ops import Value, nodes
from caffe_lite.ops.value import Map, View
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.lowering import Plan
from caffe_lite.plan.run import StageRunner
from caffe_lite.support.tables import aligned, html_table


def layers_as_html(wiring: Wiring) -> str:
    """With the shapes that the blobs have now. No value is read."""
    rows = [("layer", "type", "tops", "weights", "parameters")]
    for layer, _, tops in wiring.links:
        if layer.type != "Split":
            outputs = ", ".join(f"{wiring.blob_names[number]} {_shape(wiring.blobs[number])}" for number in tops)
            count = sum(blob.count for blob in layer.blobs)
            weights = ", ".join(map(_shape, layer.blobs))
            rows.append((str(layer.name), str(layer.type), outputs, weights, f"{count:,}" if count else ""))
    total = sum({blob.storage: blob.count for layer in wiring.layers for blob in layer.blobs}.values())
    title = wiring.definition.name or "unnamed"
    return html_table(rows, numeric=[4], notes=[f"{title}: {len(rows) - 1} layers, {total:,} parameters"])


def describe_plan(executor: Executor) -> str:
    """For the present shapes and options. Nothing is run."""
    names = [layer.name for layer in executor.wiring.layers]
    numbers = itertools.count()
    rows: list[Sequence[str]] = [("value", "shape", "node", "layers", "side", "kernels")]

    def describe_stage(runner: StageRunner, shapes: Shapes) -> None:
        recording = executor.recording(runner.stage, shapes)
        plan = runner.stage.plan(recording, executor.stored_values(runner, recording), stepwise=True)
        rows.extend(_rows(plan, names, numbers))

    def describe_host_layer(position: int) -> None:
        rows.append(("", "", executor.wiring.layers[position].type, names[position], "cpu", "host"))

    executor.walk(0, executor.last, executor.blobs, describe_stage, describe_host_layer)
    return "\n".join(aligned(rows))


def _rows(plan: Plan, layers: Sequence[str], numbers: Iterator[int]) -> list[Sequence[str]]:
    graph = plan.graph
    values = [*graph.inputs, *(node.out for node in graph.nodes)]
    names = {value: f"%{number}" for value, number in zip(values, numbers)}
    kernels: dict[int, dict[str, None]] = {}
    for span, origin, _ in plan.program.stepwise:
        kernels.setdefault(origin.node, {})[span.label] = None
    rows: list[Sequence[str]] = [(names[value], _shape(value), "input", "", "", "") for value in graph.inputs]
    for index, node in enumerate(graph.nodes):
        text = f"{_describe(node.work)} ({', '.join(names.get(value, 'constant') for value in node.inputs)})"
        if (home := graph.homes.get(node.out)) and home.whole is not node.out:
            text += f" into {names[home.whole]}"
        sources = " + ".join(layers[position] for position in dict.fromkeys(node.layers))
        side = node.side.name if node.side else ""
        shape = _shape(node.out) if node.out.dtype == FLOAT32 else f"{_shape(node.out)} {node.out.dtype}"
        rows.append((names[node.out], shape, text, sources, side, ", ".join(kernels.get(index, ()))))
    return rows


def _shape(value: Value | Blob) -> str:
    return "x".join(map(str, value.shape))


def _describe(work: Any) -> str:
    if isinstance(work, Map):
        operations = [getattr(step.operation, "__name__", step.operation) for step in work.assignments]
        return "map " + " ".join(str(operation).lstrip("_") for operation in operations)
    words = [type(work).__name__.lower()]
    if isinstance(work, View | nodes.Pool | nodes.Reduce):
        words.append(work.kind)
    if isinstance(work, nodes.Convolve | nodes.Deconvolve | nodes.Pool):
        words.append("{}x{}/{}".format(*work.window.kernel, work.window.stride[0]))
    if isinstance(work, nodes.Convolve | nodes.Deconvolve | nodes.Product):
        words += work.epilogue.step_names()
    if isinstance(work, nodes.Convolve) and work.prologue:
        words += "after", *work.prologue.step_names()
    if isinstance(work, nodes.Convolve | nodes.Product) and work.types != FLOATS:
        words += "of", work.types.inputs, "by", work.types.weights
    return " ".join(words)
