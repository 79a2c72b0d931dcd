"""Passes in precisions that are only being tried. The net itself stays as it is, for whoever else is using it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.assembly.wiring import Wiring
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import FLOAT32, INT8
from caffe_lite.ops import Value
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.run import StageRunner
from caffe_lite.plan.scales import encodings_of
from caffe_lite.plan.serving import Inference
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.quantization.samples import Sample
from caffe_lite.support.recent import Recent

_SIZES = 32  # stages at some input size, whose plans a trial keeps


class Variant(NamedTuple):
    """A stage's recording, changed for a trial. `take` is given the values of the extras after each pass."""

    recording: Recording
    extras: Sequence[Value] = ()
    take: Callable[[list[np.ndarray]], None] = lambda arrays: None


class Answer(NamedTuple):
    judged: dict[int, np.ndarray]  # by blob number
    boxes: dict[int, list[np.ndarray]]  # by position: the tops of the layers that choose them


def judged_blobs(wiring: Wiring) -> list[int]:
    """The outputs; but where boxes or labels are chosen, what they are chosen from."""
    judged = [wiring.numbers[name] for name in wiring.unread]
    for layer, bottoms, tops in reversed(wiring.links):
        if layer.chooses_boxes or (layer.chooses_labels and not set(tops).isdisjoint(judged)):
            judged = [number for number in judged if number not in tops] + list(bottoms)
    return sorted(set(judged))


class Bench:
    """What the trials of one net share: its recordings in float32, on the CPU."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.layers = executor.wiring.layers
        self.judged = judged_blobs(executor.wiring)
        self.options = executor.sides.options()._replace(mode="cpu", precision=FLOAT32, calibration=None)
        self._recordings: Recent[Recording] = Recent(_SIZES)

    def recording(self, stage: Stage, shapes: Shapes) -> Recording:
        known = self._recordings.get((stage, shapes))
        if known is None:
            with stage.lock:
                plain = stage.record(shapes, self.options).replace(precisions={}, refusals={})
            known = self._recordings.add((stage, shapes), plain)
        return known

    def trial(
        self, in_bytes: Collection[int] = (), calibration: Calibration | None = None, chains: bool = True
    ) -> "Trial":
        """With the layers at these positions in int8. Without chains, each layer has a time of its own."""
        skipped = self.options.skip_passes + ("chain_rows",) * (not chains)
        options = self.options._replace(skip_passes=skipped, calibration=calibration)

        def vary(recording: Recording) -> Variant:
            reads = [(self.layers[position], values) for position, values in recording.reads.items()]
            precisions = {position: INT8 for position in in_bytes if position in recording.reads}
            encodings = encodings_of(reads, calibration)
            return Variant(recording.replace(precisions=precisions, encodings=encodings, options=options))

        return Trial(self, vary)


class Trial:
    def __init__(self, bench: Bench, vary: Callable[[Recording], Variant]) -> None:
        self.bench = bench
        self._vary = vary
        self._variants: Recent[Variant] = Recent(_SIZES)
        self.granted: set[int] = set()  # the positions of the layers that have run in int8

    def variant(self, stage: Stage, shapes: Shapes) -> Variant:
        known = self._variants.get((stage, shapes))
        return known or self._variants.add((stage, shapes), self._vary(self.bench.recording(stage, shapes)))

    def run(self, sample: Sample, exact: Answer | None = None, times: PassTimes | None = None) -> Answer:
        """Given the `exact` answer, later layers get its boxes, so that their rows can be compared."""
        one_pass = _Pass(self, exact.boxes if exact else {}, times)
        return Answer(one_pass.run(sample), one_pass.boxes)


class _Pass(Inference):
    def __init__(self, trial: Trial, boxes: Mapping[int, list[np.ndarray]], times: PassTimes | None) -> None:
        executor = trial.bench.executor
        super().__init__(executor, trial.bench.judged, executor.last, times)
        self._trial = trial
        self.boxes = dict(boxes)

    def _run_stage(self, runner: StageRunner, shapes: Shapes) -> None:
        recording, extras, take = self._trial.variant(runner.stage, shapes)
        blocks = self._evaluate(runner.stage, recording, runner.read_later.union(self._wanted), extras)
        take([block.array[: value.count] for block, value in zip(blocks, extras)])
        self._trial.granted |= recording.granted()

    def _run_on_host(self, position: int) -> None:
        link = self._executor.wiring.links[position]
        tops = [self._blobs[number] for number in link.tops]
        if position in self.boxes:
            for blob, values in zip(tops, self.boxes[position]):
                blob.reshape(values.shape)
                blob.data[...] = values
            return
        super()._run_on_host(position)
        if link.layer.chooses_boxes:
            self.boxes[position] = [blob.read().copy() for blob in tops]
