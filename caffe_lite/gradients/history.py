"""The values that each layer of a net saw when it last ran, even those overwritten in place since."""

import copy
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.recordable import RecordableLayer
from caffe_lite.core.storage import Storage
from caffe_lite.gradients.step import Step
from caffe_lite.layer import Layer
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.ops.program import Workspace
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.stage import Owed, Stage
from caffe_lite.plan.tracer import Plan, Tracer
from caffe_lite.support.memory import Block


def _keeps_values(layer: Layer, in_place: bool) -> bool:
    if isinstance(layer, DropoutLayer):
        return in_place and layer.is_recordable and layer.scale_train
    return isinstance(layer, RecordableLayer) and layer.aliases_bottom


class History:
    """Lasts for one backward pass.

    A value that is still in its blob is read there, which also has later passes store it. Any other is made again
    from the copy that its stage keeps of its inputs.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self._writers: dict[Storage, list[int]] = defaultdict(list)
        for position, (layer, bottoms, tops) in enumerate(executor.nodes):
            if not _keeps_values(layer, bottoms == tops):
                for number in tops:
                    self._writers[executor.blobs[number]._storage].append(position)
        self._remade: dict[tuple[Stage, int], np.ndarray] = {}

    def values(self, position: int, blob: Blob, index: int, is_top: bool) -> np.ndarray:
        """Those of a layer's bottom or top."""
        runs, layer = self.executor.last_runs, self.executor.nodes[position].layer
        tick, owed = runs[position]
        later = [writer for writer in self._writers[blob._storage] if writer >= position + is_top]
        if not tick or all(runs[writer][0] < tick for writer in later):
            return blob.data
        if owed is None:
            raise layer.error("its gradient needs values that were overwritten in place; give the top its own name")
        operations = owed.stage.segment.operations
        place, sizing = position - operations[0].position, owed.stage.sizing(owed.conditions.input_shapes)
        value = (operations[place].writes if is_top else operations[place].reads)[index]
        stand_in = (sizing.tops if is_top else sizing.bottoms)[place][index]
        if stand_in.shape != blob.shape:
            raise layer.error(f"it last ran on the shape {stand_in.shape}, not {blob.shape}; run forward first")
        if (owed.stage, value) not in self._remade:
            # The other layers of its kind will ask for the same, and one pass can serve them all.
            alike = [other for other in operations if type(other.layer) is type(layer) and other.position <= position]
            self._remake(owed, frozenset(v for other in alike for v in (other.writes if is_top else other.reads)))
        return self._remade[owed.stage, value][: blob.count].reshape(blob.shape)

    def _remake(self, owed: Owed, values: frozenset[int]) -> None:
        stage = owed.stage
        snapshots = [snapshot.block for snapshot in stage.snapshots]
        found = dict(zip(stage.segment.inputs.values(), snapshots))
        if computed := values.difference(found):
            plan = stage.plans.get((owed.conditions, "values", computed), lambda: _plan_exporting(owed, computed))
            tops = stage.sizing(owed.conditions.input_shapes).tops
            shapes = {v: b.shape for op, blobs in zip(stage.segment.operations, tops) for v, b in zip(op.writes, blobs)}
            blocks = [Block.allocate(math.prod(shapes[value])) for value in plan.exports]
            plan.program.run(snapshots + blocks)
            found.update(zip(plan.exports, blocks))
        self._remade.update({(stage, value): block.array for value, block in found.items()})


def _plan_exporting(owed: Owed, values: frozenset[int]) -> Plan:
    """A stage's pass on the CPU, as if each of these values had a blob to itself."""
    stage, conditions = owed.stage, owed.conditions._replace(sides=("cpu",) * len(owed.conditions.sides))
    segment = copy.copy(stage.segment)
    segment.outputs = {value: value for value in values}
    return Tracer(segment, stage.sizing(conditions.input_shapes), conditions, stage.backends, stage.workspace).trace(
        values
    )


@dataclass
class NetStep(Step):
    """A step of a layer inside a net."""

    history: History
    position: int

    @property
    def workspace(self) -> Workspace:
        return self.history.executor.workspace

    def x(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, self.bottom[index], index, is_top=False)

    def y(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, self.top[index], index, is_top=True)
