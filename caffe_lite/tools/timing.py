"""How long a net takes, whole and layer by layer."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from caffe_lite.core.options import get_num_threads, get_precision
from caffe_lite.net import Net
from caffe_lite.plan.profile import Profile

_MOST_PROFILED_PASSES = 20


class Timing(NamedTuple):
    iterations: int
    threads: int
    precision: str
    median_seconds: float
    mean_seconds: float
    least_seconds: float
    profile: Profile  # from further passes, which wait for each layer and so take a little longer


def time_net(net: Net, iterations: int = 50, on_pass: Callable[[], object] = lambda: None) -> Timing:
    """Time passes over the present inputs, after one that compiles and packs."""
    inputs = {name: net.blobs[name].data.copy() for name in net.inputs}
    times = []
    for _ in range(iterations + 1):
        for name, values in inputs.items():  # a layer that works in place may have changed them
            net.blobs[name].data[...] = values
        start = time.perf_counter()
        net.forward()
        times.append(time.perf_counter() - start)
        on_pass()
    steady, profile = times[1:], net.profile(min(iterations, _MOST_PROFILED_PASSES))
    figures = statistics.median(steady), statistics.fmean(steady), min(steady)
    return Timing(iterations, get_num_threads(), get_precision(), *figures, profile)
