"""Times a stage on memory of its own, so that no blob is read or written."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from caffe_lite.acl.device import opencl_side
from caffe_lite.backend.program import Origin, Program, Span, Workspace
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.ops import Value
from caffe_lite.plan.recording import Recording
from caffe_lite.support.memory import Block
from caffe_lite.support.shapes import Shape

Sides = Mapping[int, str]  # by position in the net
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
    """A stepwise program with zeros to run on."""

    def __init__(self, program: Program, values: Sequence[Value]) -> None:
        self.program = program
        program.checks = []  # they are about the values
        self._bound = [Block.allocate(value.count) for value in values]
        for block in self._bound:
            block.array.fill(0)

    def seconds(self) -> float:
        """One whole pass. A short one is run twice, since it would feel cold caches and sleeping threads."""
        for _ in range(2):
            start = time.perf_counter()
            self.program.run(self._bound)
            if (seconds := time.perf_counter() - start) > _LONG_PASS:
                break
        return seconds

    def steps(self, patience: float = _PATIENCE) -> list[Span]:
        """Each step with its best time."""

        def measure() -> list[Span]:
            spans: list[Span] = []
            self.program.run(self._bound, spans)
            return spans

        runs = _rounds(measure, patience)
        return [spans[0]._replace(seconds=min(span.seconds for span in spans)) for spans in zip(*runs)]


def race(runnables: Sequence[Runnable]) -> list[float]:
    """The best time of a pass of each: a busy machine only ever adds time. They take turns, so it treats them alike."""
    return [min(times) for times in zip(*_rounds(lambda: [runnable.seconds() for runnable in runnables]))]


class Trial:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        read = {value for node in recording.nodes for value in node.inputs}
        self.outputs = tuple(value for value in recording.results if value not in read)
        self._workspace = recording.workspace = Workspace()
        self._crossings: dict[Shape, tuple[float, float]] = {}

    def prepare(self, sides: Sides) -> Runnable:
        on_device = {position: opencl_side() for position, side in sides.items() if side == "opencl"}
        plan = self.recording.moved(on_device).plan(self.outputs, stepwise=True)
        return Runnable(plan.program, [*self.recording.inputs, *self.outputs])

    def crossing(self, value: Value) -> tuple[float, float]:
        """The seconds to upload a value, and to download it."""
        if value.shape not in self._crossings:
            self._crossings[value.shape] = self._time_crossing(value.shape) if value.count else (0, 0)
        return self._crossings[value.shape]

    def _time_crossing(self, shape: Shape) -> tuple[float, float]:
        program = Program(self._workspace, self.recording.options)
        host, device = CpuBackend(program), opencl_side()(program)
        uploaded = device.receive(host.room_for(Value(shape)))
        program.origin = Origin(layer=1)  # which tells the download's steps from the upload's
        device.send(uploaded)
        program.link(stepwise=True)
        seconds = [0.0, 0.0]
        for span in Runnable(program, []).steps(patience=0.005):
            seconds[span.layer] += span.seconds
        return seconds[0], seconds[1]
