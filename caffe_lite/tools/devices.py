"""Describes, checks and tunes OpenCL devices."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from caffe_lite.acl.opencl import devices
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.core.dtypes import FLOAT32
from caffe_lite.core.options import from_variable, process
from caffe_lite.errors import CaffeError, DeviceError
from caffe_lite.net import Net
from caffe_lite.tools.nets.samples import KERNEL_NETS, TYPICAL_LAYERS, Layers, random_net
from caffe_lite.tools.running import measuring

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 5e-3  # of the largest value
_TIMED_PASSES = 7


@dataclass(frozen=True)
class Description:
    index: int
    name: str
    platform: str
    kind: str
    driver: str
    fault: str = ""  # why it does not work
    in_use: bool = False
    compute_units: int | None = None
    memory_bytes: int | None = None
    variant: str | None = None


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    error: float  # the largest difference from the CPU path, over the largest value
    fault: str = ""  # why it did not run
    cpu_seconds: float | None = None  # a whole pass each, so the device's includes its transfers
    opencl_seconds: float | None = None


def describe_devices() -> list[Description]:
    """Every listed device, each tried with a probe kernel."""
    current, described = devices.current_device(), []
    for info in devices.list_devices():
        device = devices.open_device(info)
        if isinstance(device, str):
            described.append(Description(*info, device))
        else:
            limits = device.compute_units, device.memory_bytes
            described.append(
                Description(*info, "", device is current, *limits, variant_for(device, process.current().variant).name)
            )
    return described


def check_device() -> Iterator[Verdict]:
    """Compare the current device with the CPU path: first every kernel on awkward sizes, then typical layers, timed."""
    _require_both_sides()
    for name, layers in KERNEL_NETS.items():
        yield check_net(name, layers)
    for name, make in TYPICAL_LAYERS.items():
        yield check_net(name, make(1), timed=True)


def check_net(name: str, layers: Layers, timed: bool = False) -> Verdict:
    net, results, times = random_net(layers), [], []
    is_rounded = False
    try:
        for mode in "cpu", "gpu":
            with net.acl.flags(mode=mode, bypass=0, layers=(), accelerate_layers=(), schedule=False, strict=True):
                results.append([values.copy() for values in net.forward().values()])
                times.append(shortest_time(net.forward) if timed else None)
                is_rounded |= any(placed.precision != FLOAT32 for placed in net.placement().values())
    except DeviceError as error:
        return Verdict(name, False, math.nan, str(error))
    worst = float(np.max([np.abs(got - want).max() / np.abs(want).max() for want, got in zip(*results)]))
    tolerance = _HALF_TOLERANCE if is_rounded else _TOLERANCE
    return Verdict(name, worst <= tolerance, worst, "", *times)


def shortest_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_TIMED_PASSES):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def tune_kernels(net: Net) -> None:
    """Measure the methods, tiles and work-groups of the net's convolutions, at its present shapes, in one pass.

    The fastest are cached, and every later process uses them on this device and driver.
    """
    _require_both_sides()
    executor = net.internals.executor
    with measuring(net), net.acl.flags(mode="gpu", schedule=False):
        net.acl.adopt(net.acl.own() | {"tune": True})
        net.forward()
        executor.forget_plans()  # those from before have the untuned choices


def _require_both_sides() -> None:
    if forced := from_variable("mode"):
        raise CaffeError(f"this chooses its own mode, so it cannot run while CAFFE_LITE_MODE is {forced}")
    devices.require_device()
