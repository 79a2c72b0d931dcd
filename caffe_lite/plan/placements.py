"""Where and in what precision a net's layers would run, and what would be copied between the sides. Nothing is run."""

from collections.abc import Iterator
from typing import NamedTuple

from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import BYTES, DType
from caffe_lite.layer import Layer, Placement
from caffe_lite.ops import Value
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.run import StageRunner
from caffe_lite.plan.scales import first_edited
from caffe_lite.support.tables import html_table

_NO_WEIGHTS = "it has no weights to narrow, and its maps stay in float32"


class Placements(dict[str, Placement]):
    """A plain dict by layer name, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [(name, each.backend, each.precision, each.reason) for name, each in self.items()]
        return html_table([("layer", "side", "precision", "reason"), *rows])


class Transfer(NamedTuple):
    layer: int  # the position of the one that it is copied for, or that has made it for the net's blobs
    is_upload: bool
    nbytes: int


def placements(executor: Executor) -> list[Placement]:
    """By position."""
    found: list[Placement] = []
    asked = executor.asked_precisions()

    def place_stage(runner: StageRunner, shapes: Shapes) -> None:
        stage = runner.stage
        with stage.lock:
            sides = stage.placements(shapes, executor.sides.prepare(stage, shapes))
        if asked.keys().isdisjoint(stage.links):
            return found.extend(sides)
        graph = _graph_of(executor, runner, shapes)
        for position, side in zip(stage.links, sides):
            if position in graph.granted:
                found.append(side._replace(precision=graph.precisions[position]))
            else:
                found.append(_refused(side, asked.get(position), graph.refusals.get(position, _NO_WEIGHTS)))

    def place_on_host(position: int) -> None:
        side = executor.wiring.layers[position].placement(*executor.wiring.blobs_of(position))
        found.append(_refused(side, asked.get(position), "it works on blobs"))

    executor.walk(0, executor.last, executor.blobs, place_stage, place_on_host)
    calibration = executor.sides.options().calibration
    if calibration is None or first_edited(executor.wiring.layers, calibration):
        return found
    return [_measured(side, layer, calibration) for side, layer in zip(found, executor.wiring.layers)]


def _measured(side: Placement, layer: Layer, calibration: Calibration) -> Placement:
    finding = calibration.reasons.get(layer.name)
    if finding is None:
        return side
    overruled = "; its precision was set on the layer" * (layer.precision is not None)
    return side._replace(reason=f"{side.reason}; {finding}{overruled}")


def _refused(side: Placement, asked: DType | None, cause: str) -> Placement:
    return side._replace(reason=f"{side.reason}; not in {asked}, since {cause}") if asked else side


def transfers(executor: Executor) -> list[Transfer]:
    """Those of a pass after which only the net's outputs are read."""
    found: list[Transfer] = []

    def add_stage(runner: StageRunner, shapes: Shapes) -> None:
        found.extend(_transfers_in(_graph_of(executor, runner, shapes)))

    executor.walk(0, executor.last, executor.blobs, add_stage, lambda position: None)
    return found


def _graph_of(executor: Executor, runner: StageRunner, shapes: Shapes) -> Graph:
    recording = executor.recording(runner.stage, shapes)
    return recording.rewritten(executor.stored_values(runner, recording))


def _transfers_in(graph: Graph) -> Iterator[Transfer]:
    on_device: set[Value] = set()
    crossed: set[Value] = set()
    for node in graph.nodes:
        is_on_device = node.side.name != "cpu" if node.side else node.inputs[0] in on_device
        for value in node.inputs if node.out.count else ():
            if (value in on_device) != is_on_device and value.constant is None and value not in crossed:
                crossed.add(value)
                yield Transfer(node.layer, is_on_device, value.count * BYTES[value.dtype])
        if is_on_device and node.out.count:
            on_device.add(node.out)
            download = Transfer(node.layers[-1], False, node.out.count * BYTES[node.out.dtype])
            yield from [download] * graph.outputs.count(node.out)
