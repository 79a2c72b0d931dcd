"""An executor that can time a pass, and does so on every pass while LOGACL is on."""

import dataclasses
import sys
import time
from collections.abc import Iterable, Sequence

from caffe_lite.acl.opencl.counters import counters
from caffe_lite.acl.placer import Placer
from caffe_lite.acl.profiling.log import log_lines
from caffe_lite.acl.profiling.times import PassTimes
from caffe_lite.acl.stopwatch import Span, Stopwatch, trace_stepwise
from caffe_lite.blob import Blob
from caffe_lite.plan.executor import Executor, HostCall
from caffe_lite.plan.graph import Node
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.tracer import Conditions, Plan


class TimedExecutor(Executor):
    placer: Placer

    def __init__(self, nodes: Sequence[Node], blobs: Sequence[Blob]) -> None:
        super().__init__(nodes, blobs, Placer([node.layer for node in nodes]))
        self._times: PassTimes | None = None  # while a pass is being timed
        self._latest: Plan | None = None

    def forward(self, first: int, last: int, wanted: Iterable[int] = ()) -> None:
        mask = self.placer.flags.get_log()
        if not mask:
            return super().forward(first, last, wanted)
        times = self.timed_forward(first, last, wanted)
        layers = {position: self.nodes[position].layer for position in range(first, last + 1)}
        sys.stdout.writelines(log_lines(mask, layers, times))
        sys.stdout.flush()

    def timed_forward(self, first: int, last: int, wanted: Iterable[int] = ()) -> PassTimes:
        """The pass that `forward` runs, with the same fusions, but waiting for each step in turn."""
        with self.lock:
            before, outer = dataclasses.replace(counters), self._times
            times = self._times = PassTimes(time.perf_counter())
            try:
                super().forward(first, last, wanted)
            finally:
                self._times, self._latest = outer, None
            times.seconds = time.perf_counter() - times.start
            times.allocate_seconds = counters.allocate_seconds - before.allocate_seconds
            times.upload_bytes = counters.upload_bytes - before.upload_bytes
            times.download_bytes = counters.download_bytes - before.download_bytes
            return times

    def plan(self, stage: Stage, conditions: Conditions, exports: frozenset[int]) -> Plan:
        if self._times is None:
            return super().plan(stage, conditions, exports)
        start, allocating = time.perf_counter(), counters.allocate_seconds
        plan = self._latest = stage.plan(conditions, exports, trace_stepwise)
        if not _stopwatch(plan).spans:  # it has never run, so it was made just now
            self._times.configure_seconds += time.perf_counter() - start - (counters.allocate_seconds - allocating)
        return plan

    def run_stage(self, stage: Stage, observed: set[int]) -> None:
        super().run_stage(stage, observed)
        if self._times is not None and self._latest is not None:
            self._times.spans += _stopwatch(self._latest).spans
            self._times.fused_into.update(self._latest.fused_into)

    def run_on_host(self, call: HostCall) -> None:
        if self._times is None:
            return super().run_on_host(call)
        start = time.perf_counter()
        super().run_on_host(call)
        self._times.spans.append(Span(call.position, "host", "cpu", 0, start, time.perf_counter() - start))


def _stopwatch(plan: Plan) -> Stopwatch:
    (runner,) = plan.program.runners
    assert isinstance(runner, Stopwatch)
    return runner
