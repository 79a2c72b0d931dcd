"""Measures a kernel's variations on the device, on request, and remembers the fastest for that device and driver."""

import contextvars
import json
import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.core import settings
from caffe_lite.errors import DeviceError
from caffe_lite.ops.program import Program, Workspace
from caffe_lite.support import cache

Choice = TypeVar("Choice")

VARIABLE = "CAFFE_LITE_TUNE"
requested = contextvars.ContextVar("tuning", default=False)

_TRIED_ON_GPU, _TRIED_ON_CPU = 24, 5  # of the most promising; each may be a program to compile
_CLEAR_WIN = 0.97  # less than this is noise
_SAMPLE_SECONDS, _SAMPLES = 1e-3, 4

_known: dict[str, dict[str, str]] = {}  # by device: the repr of the best choice for each problem


def _entry(device: Device) -> str:
    return f"opencl-tuning-{cache.digest(device.identity)}"


def _stored(device: Device) -> dict[str, str]:
    return json.loads(cache.load(_entry(device)) or "{}")


def choose(
    ops: Recorder, problem: tuple[object, ...], choices: Sequence[Choice], record: Callable[[Recorder, Choice], None]
) -> Choice:
    """The choice that was measured fastest, else the first. `record` puts one into a program, on stand-in data."""
    device, key = ops.device, repr((ops.variant.name, ops.half, *problem))
    with device.lock:
        if device.identity not in _known:
            _known[device.identity] = _stored(device)
        known = _known[device.identity]
        if key not in known and len(choices) > 1 and (requested.get() or settings.switch(VARIABLE)):
            best, shortest = choices[0], math.inf
            for choice in choices[: _TRIED_ON_GPU if ops.variant.is_gpu else _TRIED_ON_CPU]:
                if (taken := seconds(ops, record, choice)) < _CLEAR_WIN * shortest:
                    best, shortest = choice, taken
            known[key] = repr(best)
            cache.store(_entry(device), json.dumps(_stored(device) | known).encode())
    return (
        next((choice for choice in choices if repr(choice) == known[key]), choices[0]) if key in known else choices[0]
    )


def seconds(ops: Recorder, record: Callable[[Recorder, Choice], None], choice: Choice) -> float:
    """One run's time among many in a row, so that the wait at the end counts for little."""
    trial = type(ops)(Program(Workspace(), ops.program.precision, ops.program.threads))

    def sample(repeats: int, count: int) -> float:
        runner, times = trial.link(trial.program.steps * repeats), []
        for _ in range(count):
            start = time.perf_counter()
            runner([])
            times.append((time.perf_counter() - start) / repeats)
        return min(times)

    try:
        record(trial, choice)
        trial.prepare(trial.program.steps)
        return sample(min(math.ceil(_SAMPLE_SECONDS / sample(1, 2)), 32), _SAMPLES)
    except DeviceError:
        return math.inf
    finally:
        trial.program.steps.clear()
