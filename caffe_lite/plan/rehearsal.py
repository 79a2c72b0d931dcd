"""What a net would make of inputs of some shapes. Nothing is run, and the net's own blobs stay as they are."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property

from caffe_lite.ops.value import Node
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.private_blobs import PrivateBlobs, may_overlap
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.run import StageRunner
from caffe_lite.plan.stage import Stage
from caffe_lite.support.shapes import Shape


class Rehearsal:
    """Of the layers up to the one at `last`. It raises CaffeError if they cannot take those shapes."""

    def __init__(self, executor: Executor, inputs: Mapping[int, Shape], last: int) -> None:
        self._executor = executor
        self._blobs = PrivateBlobs(executor)
        self._stages: list[tuple[Stage, Shapes]] = []
        for number, shape in inputs.items():
            self._blobs[number].reshape(shape)
        executor.walk(0, last, self._blobs, self._reshape_stage, self._reshape_on_host)

    def _reshape_stage(self, runner: StageRunner, shapes: Shapes) -> None:
        stage = runner.stage
        for number, size in zip(stage.top_blobs, stage.top_sizes(shapes, self._executor.sides.conditions())):
            self._blobs[number].resize(*size)
        self._stages.append((stage, shapes))

    def _reshape_on_host(self, position: int) -> None:
        layer = self._executor.wiring.layers[position]
        with nullcontext() if may_overlap(layer) else self._executor.lock:
            self._blobs.call_host_layer(position, layer.Reshape)

    def shape(self, number: int) -> Shape:
        return self._blobs[number].shape

    @cached_property
    def recordings(self) -> list[Recording]:
        """One for each stage, on the CPU, which spares a schedule from measuring these shapes."""
        options = self._executor.sides.conditions().options._replace(mode="cpu")
        with self._executor.wiring.lock:
            return [stage.record(shapes, options) for stage, shapes in self._stages]

    @cached_property
    def nodes(self) -> dict[int, list[Node]]:
        """By the position of their layer. A host layer has none."""
        by_layer: dict[int, list[Node]] = defaultdict(list)
        for recording in self.recordings:
            for node in recording.nodes:
                by_layer[node.layer].append(node)
        return by_layer
