"""What is measured in one pass, which then waits for each step in turn."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Sequence

from caffe_lite.backend.counters import counters
from caffe_lite.backend.program import Span
from caffe_lite.plan.lowering import Plan
from caffe_lite.support.memory import Block


class PassTimes:
    def __init__(self) -> None:
        self.start = time.perf_counter()
        self.spans: list[Span] = []
        self.fused_into: dict[int, int] = {}  # by position: the layer whose steps do all of this one's work
        self.configure_seconds = 0.0
        self._before = dataclasses.replace(counters)
        self.begin_stage()

    def begin_stage(self) -> None:
        self._stage_began = time.perf_counter() - counters.allocate_seconds

    def run(self, plan: Plan, blocks: Sequence[Block]) -> None:
        program = plan.program
        if not program.has_run:  # so it was made just now
            self.configure_seconds += time.perf_counter() - counters.allocate_seconds - self._stage_began
        program.run(blocks, self.spans)
        self.fused_into |= program.fused_into()

    def add_host_layer(self, position: int, start: float) -> None:
        self.spans.append(Span(position, "host", "cpu", 0, start, time.perf_counter() - start))

    def finish(self) -> None:
        self.seconds = time.perf_counter() - self.start
        self.allocate_seconds = counters.allocate_seconds - self._before.allocate_seconds
        self.upload_bytes = counters.upload_bytes - self._before.upload_bytes
        self.download_bytes = counters.download_bytes - self._before.download_bytes

    def by_layer(self) -> defaultdict[int, list[Span]]:
        spans = defaultdict(list)
        for span in self.spans:
            spans[span.layer].append(span)
        return spans
