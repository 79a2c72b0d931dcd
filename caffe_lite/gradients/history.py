"""The values that each layer of a net saw when it last ran, even those overwritten in place since."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.storage import Storage
from caffe_lite.gradients.step import Step
from caffe_lite.layer import Layer
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.ops import Value
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.run import Run
from caffe_lite.support.memory import Block


def _keeps_values(layer: Layer, in_place: bool) -> bool:
    if isinstance(layer, DropoutLayer):
        return in_place and not layer.is_host and layer.scale_train
    return layer.aliases_bottom


class History:
    """Lasts for one backward pass.

    A value that is still in its blob is read there, which also has later passes store it. Any other is made again
    from the copy that its stage keeps of its inputs.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self._writers: dict[Storage, list[int]] = defaultdict(list)
        for position, (layer, bottoms, tops) in enumerate(executor.wiring.links):
            if not _keeps_values(layer, bottoms == tops):
                for number in tops:
                    self._writers[executor.blobs[number].storage].append(position)
        self._remade: dict[tuple[Run, Value], np.ndarray] = {}

    def values(self, position: int, blob: Blob, index: int, is_top: bool) -> np.ndarray:
        """Those of a layer's bottom or top."""
        layer = self.executor.wiring.layers[position]
        runs = {p: e for e in reversed(self.executor.ledger.entries) for p in e.positions}
        run = runs.get(position)
        later = [writer for writer in self._writers[blob.storage] if writer >= position + is_top]
        if not run or all(writer not in runs or runs[writer].moment < run.moment for writer in later):
            return blob.data
        if run.recording is None:
            raise layer.error("its gradient needs values that were overwritten in place; give the top its own name")
        seen = run.recording.writes if is_top else run.recording.reads
        value = seen[position][index]
        if value.shape != blob.shape:
            raise layer.error(f"it last ran on the shape {value.shape}, not {blob.shape}; run forward first")
        if (run.moment, value) not in self._remade:
            # The other layers of its kind will ask for the same, and one pass can serve them all.
            layers = self.executor.wiring.layers
            alike = [other for other in seen if type(layers[other]) is type(layer) and other <= position]
            self._remake(run, tuple({value: None for other in alike for value in seen[other]}))
        return self._remade[run.moment, value].reshape(blob.shape)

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
    def workspace(self) -> Workspace:
        return self.history.executor.workspace

    def x(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, self.bottom[index], index, is_top=False)

    def y(self, index: int = 0) -> np.ndarray:
        return self.history.values(self.position, self.top[index], index, is_top=True)
