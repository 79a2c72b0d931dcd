"""The result of `net.profile()`: records, a table, JSON and a trace."""

import dataclasses
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from caffe_lite.backend.program import Span
from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.formats.targets import PROFILE, TRACE, check_target
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.placements import placements
from caffe_lite.plan.precisions import narrowest
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.files import PathLike, write_json
from caffe_lite.support.tables import aligned, html_table

_THREADS = {"cpu": 1, "opencl": 2}  # rows of a trace
_NUMERIC_COLUMNS = 3, 4


@dataclass(frozen=True)
class LayerProfile:
    name: str
    type: str
    backend: str
    reason: str
    algorithm: str  # empty for a layer that launches nothing of its own
    fused_into: str | None  # the layer whose time includes this one's
    seconds: float
    copy_seconds: float  # moving its bottoms and tops between the sides; not part of `seconds`
    gflops: float | None  # billions of operations a second, for the layers that multiply by weights
    precision: DType


@dataclass(frozen=True, repr=False)
class Profile:
    """Times are those of a steady pass, except configuring and allocating, which happen once."""

    layers: list[LayerProfile]
    device: str | None
    precision: str  # the lowest that any layer ran in
    asked_precision: str  # and that any asked for
    repeats: int
    seconds: float  # the whole pass
    run_seconds: float
    copy_seconds: float
    configure_seconds: float
    allocate_seconds: float
    upload_bytes: int
    download_bytes: int
    spans: list[Span]  # of the pass whose time is the median, counted from its start

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if name != "spans"}

    def save_json(self, path: PathLike) -> None:
        check_target(path, PROFILE)
        write_json(path, self.to_dict())

    def save_trace(self, path: PathLike) -> None:
        """Write the Trace Event format, which Perfetto and chrome://tracing open."""
        check_target(path, TRACE)
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": side}}
            for side, thread in _THREADS.items()
        ]
        for span in self.spans:
            layer = self.layers[span.layer]
            fused = [other.name for other in self.layers if other.fused_into == layer.name]
            events.append({
                "ph": "X", "name": span.label if span.is_transfer else layer.name,
                "cat": "copy" if span.is_transfer else layer.type,
                "ts": 1e6 * span.start, "dur": 1e6 * span.seconds, "pid": 1, "tid": _THREADS[span.side],
                "args": {"layer": layer.name, "algorithm": span.label, "reason": layer.reason, "fused": fused},
            })  # fmt: skip
        write_json(path, {"traceEvents": events, "displayTimeUnit": "ms"})

    def __repr__(self) -> str:
        return "\n".join([*aligned(self._rows(), _NUMERIC_COLUMNS), "", *self._totals()])

    def _repr_html_(self) -> str:
        return html_table(self._rows(), _NUMERIC_COLUMNS, self._totals())

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = [("layer", "type", "side", "ms", "GFLOP/s", "algorithm", "reason")]
        for layer in self.layers:
            algorithm = layer.algorithm if layer.fused_into is None else f"fused into {layer.fused_into}"
            time = f"{1e3 * layer.seconds:.3f}" if layer.algorithm else ""
            speed = "" if layer.gflops is None else f"{layer.gflops:.1f}"
            side = layer.backend if layer.precision == FLOAT32 else f"{layer.backend} {layer.precision}"
            rows.append((layer.name, layer.type, side, time, speed, algorithm, layer.reason))
        return rows

    def _totals(self) -> list[str]:
        lines = [
            f"pass {1e3 * self.seconds:.3f} ms: run {1e3 * self.run_seconds:.3f}, copy {1e3 * self.copy_seconds:.3f} "
            f"({self.upload_bytes:,} bytes up, {self.download_bytes:,} down)",
            f"once: configure {1e3 * self.configure_seconds:.1f} ms, allocate {1e3 * self.allocate_seconds:.1f} ms",
        ]
        return lines if self.device is None else [*lines, f"device: {self.device}"]


def _algorithm(spans: Iterable[Span]) -> str:
    """The kernels that did the work, without those that only prepared for it."""
    kernels = [span for span in spans if not span.is_transfer]
    telling = [span for span in kernels if span.flops] or [span for span in kernels if span.label != "copy"]
    return ", ".join(dict.fromkeys(span.label for span in telling or kernels))


def _median_seconds(passes: Iterable[Iterable[Span]], transfers: bool) -> float:
    return float(median(sum(span.seconds for span in spans if span.is_transfer == transfers) for spans in passes))


def _layers(executor: Executor, passes: Sequence[PassTimes]) -> list[LayerProfile]:
    by_layer, records = [times.by_layer() for times in passes], []
    for position, (layer, placement) in enumerate(zip(executor.wiring.layers, placements(executor))):
        spans = [layers[position] for layers in by_layer]
        seconds, flops = _median_seconds(spans, transfers=False), sum(span.flops for span in spans[-1])
        head = passes[-1].fused_into.get(position)
        records.append(
            LayerProfile(
                layer.name, layer.type, placement.backend, placement.reason, _algorithm(spans[-1]),
                None if head is None else executor.wiring.layers[head].name,
                seconds, _median_seconds(spans, transfers=True), flops / seconds / 1e9 if flops and seconds else None,
                placement.precision,
            )
        )  # fmt: skip
    return records


def profile(executor: Executor, outputs: Sequence[int], repeats: int) -> Profile:
    """Run one pass to warm up and `repeats` more, and take medians."""
    if operator.index(repeats) < 1:
        raise ValueError(f"repeats must be at least 1, found {repeats}")
    with executor.lock:
        everything = [executor.timed_forward(0, executor.last, outputs) for _ in range(repeats + 1)]
        passes = everything[1:]
        layers = _layers(executor, passes)
    steady = {times.seconds - times.configure_seconds - times.allocate_seconds: times for times in passes}
    typical = steady[sorted(steady)[len(steady) // 2]]
    device = executor.sides.conditions().device if any(layer.backend == "opencl" for layer in layers) else None
    return Profile(
        layers,
        device=getattr(device, "name", None),
        precision=narrowest(layer.precision for layer in layers),
        asked_precision=narrowest(executor.asked_precisions().values()),
        repeats=int(repeats),
        seconds=median(steady),
        run_seconds=_median_seconds((times.spans for times in passes), transfers=False),
        copy_seconds=_median_seconds((times.spans for times in passes), transfers=True),
        configure_seconds=sum(times.configure_seconds for times in everything),
        allocate_seconds=sum(times.allocate_seconds for times in everything),
        upload_bytes=passes[-1].upload_bytes,
        download_bytes=passes[-1].download_bytes,
        spans=[span._replace(start=span.start - typical.start) for span in typical.spans],
    )
