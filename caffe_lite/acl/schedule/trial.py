"""Times a stage on memory of its own, so that no blob is read or written."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from caffe_lite.acl.stopwatch import Span, Stopwatch
from caffe_lite.blob import Shape
from caffe_lite.ops.program import Program, Workspace
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.tracer import Conditions, Tracer
from caffe_lite.support.memory import Block

Sample = TypeVar("Sample")

_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 15
_PATIENCE = 0.4  # seconds for one comparison, after which the fewest rounds will do
_LONG_PASS = 0.05  # seconds


def _rounds(measure: Callable[[], Sample], patience: float = _PATIENCE) -> list[Sample]:
    samples: list[Sample] = []
    deadline = time.perf_counter() + patience
    while len(samples) < _FEWEST_ROUNDS or (len(samples) < _MOST_ROUNDS and time.perf_counter() < deadline):
        samples.append(measure())
    return samples


class Runnable:
    """A program with zeros to run on. Its faults are not looked at, since they are about the values."""

    def __init__(self, program: Program, counts: Sequence[int]) -> None:
        self.program, self.stopwatch = program, Stopwatch(program)
        self._bound = [Block.allocate(count) for count in counts]
        for block in self._bound:
            block.array.fill(0)

    def _blocks(self) -> list[Block]:
        return [self.program.workspace.arena.at_least(self.program.arena_count), *self._bound]

    def seconds(self) -> float:
        """One whole pass. A short one is run twice, since it would feel cold caches and sleeping threads."""
        blocks = self._blocks()
        for _ in range(2):
            start = time.perf_counter()
            for runner in self.program.runners:
                runner(blocks)
            if (seconds := time.perf_counter() - start) > _LONG_PASS:
                break
        return seconds

    def steps(self, patience: float = _PATIENCE) -> list[Span]:
        """Each step with its best time."""

        def measure() -> list[Span]:
            self.stopwatch(self._blocks())
            return self.stopwatch.spans

        runs = _rounds(measure, patience)
        return [spans[0]._replace(seconds=min(span.seconds for span in spans)) for spans in zip(*runs)]


def race(runnables: Sequence[Runnable]) -> list[float]:
    """The best time of a pass of each: a busy machine only ever adds time. They take turns, so it treats them alike."""
    return [min(times) for times in zip(*_rounds(lambda: [runnable.seconds() for runnable in runnables]))]


class Trial:
    def __init__(self, stage: Stage, conditions: Conditions) -> None:
        self.stage, self.conditions, self.sizing = stage, conditions, stage.sizing(conditions.input_shapes)
        segment = stage.segment
        self.exports = stage.shared | {
            number for number, value in segment.outputs.items() if not segment.readers[value]
        }
        self.shapes: dict[int, Shape] = {}  # by value
        self._counts: dict[int, int] = {}
        for operation, bottoms, tops in zip(segment.operations, self.sizing.bottoms, self.sizing.tops):
            for value, blob in (*zip(operation.reads, bottoms), *zip(operation.writes, tops)):
                self.shapes.setdefault(value, blob.shape)
                self._counts.setdefault(value, blob.count)
        self._workspace = Workspace()
        self._crossings: dict[Shape, tuple[float, float]] = {}

    def prepare(self, sides: Sequence[str]) -> tuple[Runnable, dict[int, int]]:
        """The pass with these sides, and which layers it fuses into which."""
        segment, conditions = self.stage.segment, self.conditions._replace(sides=tuple(sides))
        tracer = Tracer(segment, self.sizing, conditions, self.stage.backends, self._workspace)
        plan = tracer.trace(self.exports, keep_steps=True)
        counts = [*self.sizing.input_counts, *(self._counts[segment.outputs[number]] for number in plan.exports)]
        return Runnable(plan.program, counts), plan.fused_into

    def crossing(self, value: int) -> tuple[float, float]:
        """The seconds to upload a value, and to download it."""
        shape = self.shapes[value]
        if shape not in self._crossings:
            self._crossings[shape] = self._time_crossing(shape) if self._counts[value] else (0, 0)
        return self._crossings[shape]

    def _time_crossing(self, shape: Shape) -> tuple[float, float]:
        program = Program(self._workspace, self.conditions.precision, self.conditions.threads)
        host, device = (self.stage.backends(side)(program) for side in ("cpu", "opencl"))
        uploaded = device.receive(host.feature_map(shape) if len(shape) == 4 else host.empty(shape))
        program.layer = 1  # which tells the download's steps from the upload's
        device.send(uploaded)
        program.link(keep_steps=True)
        seconds = [0.0, 0.0]
        for span in Runnable(program, []).steps(patience=0.005):
            seconds[span.layer] += span.seconds
        return seconds[0], seconds[1]
