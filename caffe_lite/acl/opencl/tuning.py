"""Measures a kernel's variations on the device, on request, and remembers the fastest for that device and driver."""

import json
import math
import time
from collections.abc import Sequence

from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.launcher import Launcher
from caffe_lite.backend.algorithms import Choice, Convolution, Destination
from caffe_lite.backend.program import Program, Workspace
from caffe_lite.backend.tensor import Buffer, Tensor
from caffe_lite.core.weights import Weights
from caffe_lite.errors import DeviceError, PlanAgain
from caffe_lite.support import cache

_TRIED_ON_GPU, _TRIED_ON_CPU = 24, 5  # of the most promising; each may be a program to compile
_CLEAR_WIN = 0.97  # less than this is noise
_SAMPLE_SECONDS, _SAMPLES = 1e-3, 4
_FORMAT = 3  # of the names of problems and choices

_known: dict[str, dict[str, str]] = {}  # by device: the name of the best choice for each problem


def _entry(device: Device) -> str:
    return f"opencl-tuning-{cache.digest(device.identity, _FORMAT)}"


def _stored(device: Device) -> dict[str, str]:
    return json.loads(cache.load(_entry(device)) or "{}")


def _name(choice: Choice) -> str:
    return f"{choice.algorithm.name} {choice.variant}"


def _fastest(backend: Launcher, convolution: Convolution, choices: Sequence[Choice]) -> Choice:
    best, shortest = choices[0], math.inf
    for choice in choices[: _TRIED_ON_GPU if backend.variant.is_gpu else _TRIED_ON_CPU]:
        if (taken := seconds(backend, convolution, choice)) < _CLEAR_WIN * shortest:
            best, shortest = choice, taken
    return best


def choose(backend: Launcher, convolution: Convolution, choices: Sequence[Choice]) -> Choice:
    """The choice that was measured fastest, else the first."""
    device, options = backend.device, backend.program.options
    key = repr((backend.variant.name, convolution.problem, options.direct_convolution, options.algorithm))
    with device.lock:
        if device.identity not in _known:
            _known[device.identity] = _stored(device)
        known = _known[device.identity]
        if key not in known and len(choices) > 1 and options.tune:
            known[key] = _name(_fastest(backend, convolution, choices))
            cache.store(_entry(device), json.dumps(_stored(device) | known).encode())
    if key not in known:
        return choices[0]
    return next((choice for choice in choices if _name(choice) == known[key]), choices[0])


def _elsewhere(x: Tensor) -> Tensor:
    return Tensor(Buffer("opencl", x.buffer.count, dtype=x.dtype), x.shape, x.strides, x.offset)


def seconds(backend: Launcher, convolution: Convolution, choice: Choice) -> float:
    """One run's time among many in a row, on memory of its own, so that the wait at the end counts for little."""
    trial = type(backend)(Program(Workspace(), backend.program.options))
    out, epilogue, residual, *_ = convolution.destination
    destination = Destination(_elsewhere(out), epilogue, residual and _elsewhere(residual))
    stand_in = Convolution(
        convolution.problem, _elsewhere(convolution.x), Weights(convolution.weights.array), destination
    )

    def sample(repeats: int, count: int) -> float:
        runner, times = trial.link(trial.program.steps * repeats), []
        for _ in range(count):
            start = time.perf_counter()
            runner([])
            times.append((time.perf_counter() - start) / repeats)
        return min(times)

    try:
        choice.algorithm.lower(trial, stand_in, choice.variant)
        trial.prepare(trial.program.steps)
        return sample(min(math.ceil(_SAMPLE_SECONDS / sample(1, 2)), 32), _SAMPLES)
    except PlanAgain:
        raise
    except DeviceError:
        return math.inf
    finally:
        trial.program.steps.clear()
