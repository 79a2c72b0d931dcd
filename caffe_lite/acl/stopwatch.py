"""Runs a recorded pass one step at a time, to learn what each step costs."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from caffe_lite.ops import Ops
from caffe_lite.ops.program import Program
from caffe_lite.plan.tracer import Plan, Tracer
from caffe_lite.support.memory import Block


class Span(NamedTuple):
    """One kernel, one transfer or one host layer, as it ran."""

    layer: int  # its position in the net
    label: str
    side: str
    flops: float
    start: float = 0
    seconds: float = 0

    @property
    def is_transfer(self) -> bool:
        return self.label in ("upload", "download")


class Stopwatch:
    """A runner for the whole of a program that has kept its steps. `spans` are those of its latest run."""

    def __init__(self, program: Program) -> None:
        self.spans: list[Span] = []
        self._steps = []
        for step in program.steps:
            assert isinstance(step.backend, Ops)
            self._steps.append(((step.layer, step.label, step.backend.side, step.flops), step.backend.link([step])))
        program.steps = []

    def __call__(self, blocks: Sequence[Block]) -> None:
        self.spans = []
        for what, run in self._steps:
            start = time.perf_counter()
            run(blocks)
            self.spans.append(Span(*what, start, time.perf_counter() - start))


def trace_stepwise(tracer: Tracer, exports: Iterable[int]) -> Plan:
    """A plan whose only runner is a Stopwatch."""
    plan = tracer.trace(exports, keep_steps=True)
    plan.program.runners = [Stopwatch(plan.program)]
    return plan
