"""How long a net takes, whole and layer by layer."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from caffe_lite.core.options import get_num_threads
from caffe_lite.net import Net
from caffe_lite.plan.profile import Profile
from caffe_lite.tools.running import measuring, put_back

_MOST_PROFILED_PASSES = 20


class Timing(NamedTuple):
    iterations: int
    threads: int
    precision: str  # the lowest that any layer ran in, whatever was asked for
    median_seconds: float
    mean_seconds: float
    least_seconds: float
    profile: Profile  # from further passes, which wait for each layer and so take a little longer


def time_net(net: Net, iterations: int = 50, on_pass: Callable[[], object] = lambda: None) -> Timing:
    """Time passes over the present inputs, after one that compiles and packs."""
    times = []
    with measuring(net) as inputs:
        for _ in range(iterations + 1):
            put_back(net, inputs)
            start = time.perf_counter()
            net.forward()
            times.append(time.perf_counter() - start)
            on_pass()
        profile = net.profile(min(iterations, _MOST_PROFILED_PASSES))
    steady = times[1:]
    figures = statistics.median(steady), statistics.fmean(steady), min(steady)
    return Timing(iterations, get_num_threads(), profile.precision, *figures, profile)
