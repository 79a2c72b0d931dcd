"""The values that each layer of a net saw when it last ran, even those overwritten in place since."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.moments import Edits
from caffe_lite.core.storage import Storage
from caffe_lite.gradients.step import Step
from caffe_lite.ops import Value
from caffe_lite.plan.by_hand import overwritten_by
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.run import Run
from caffe_lite.support.memory import Block


class History:
    """Lasts for one backward pass.

    A value that is still in its blob is read there, which also has later passes store it. Any other is made again
    from the copy that its stage keeps of its inputs.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        runs = [entry for entry in reversed(executor.ledger.entries) if isinstance(entry, Run)]
        self._runs = {position: run for run in runs for position in run.positions}
        self._writers: dict[Storage, list[int]] = defaultdict(list)  # the layers that have changed each
        for position in filter(self._changes_values, self._runs):
            for number in executor.links[position].tops:
                self._writers[executor.blobs[number].storage].append(position)
        self._remade: dict[tuple[int, Value], np.ndarray] = {}

    def _changes_values(self, position: int) -> bool:
        layer, bottoms, tops = self.executor.links[position]
        recording = self._runs[position].recording
        hands_on = recording and bottoms == tops and recording.reads[position] == recording.writes[position]
        return not (layer.aliases_bottom or hands_on)

    def values(self, position: int, index: int, is_top: bool) -> np.ndarray:
        """Those of a layer's bottom or top."""
        layer, bottoms, tops = self.executor.links[position]
        blob = self.executor.blobs[(tops if is_top else bottoms)[index]]
        run = self._runs.get(position)
        if run is None or not self._was_overwritten(blob, run, position + is_top):
            return blob.data
        if run.recording is None:
            if is_top or (kept := overwritten_by(layer, blob)) is None:
                raise layer.error("its gradient needs values that were overwritten in place; give the top its own name")
            return kept
        seen = run.recording.writes if is_top else run.recording.reads
        value = seen[position][index]
        if value.shape != blob.shape and blob not in layer.carried_state():
            raise layer.error(f"it last ran on the shape {value.shape}, not {blob.shape}; run forward first")
        if (run.moment, value) not in self._remade:
            # The other layers of its kind will ask for the same, and one pass can serve them all.
            layers = self.executor.wiring.layers
            alike = [other for other in seen if type(layers[other]) is type(layer) and other <= position]
            self._remake(run, tuple({value: None for other in alike for value in seen[other]}))
        return self._remade[run.moment, value].reshape(value.shape)

    def _was_overwritten(self, blob: Blob, run: Run, first: int) -> bool:
        """By a layer from position `first` on, in this run or a later one."""
        writers = self._writers[blob.storage]
        return any(writer >= first and self._runs[writer].moment >= run.moment for writer in writers)

    def _remake(self, run: Run, values: tuple[Value, ...]) -> None:
        blocks = [Block.allocate(value.count) for value in values]
        with run.lock:
            run.remake(values, blocks)
        self._remade.update({(run.moment, value): block.array for value, block in zip(values, blocks)})


@dataclass
class NetStep(Step):
    """A step of a layer inside a net."""

    history: History
    position: int

    @property
    def notes(self) -> dict[str, Any]:
        return self.history.executor.notes[self.position]

    @property
    def workspace(self) -> Workspace:
        return self.history.executor.workspace

    @property
    def edits(self) -> Edits:
        return self.history.executor.edits

    def x(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, index, is_top=False)

    def y(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, index, is_top=True)
