"""How many threads this process should use."""

import math
import os
from pathlib import Path


def asked_threads() -> int | None:
    """By the variables that other numerical libraries obey."""
    for variable in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        text = os.environ.get(variable, "").split(",")[0].strip()
        if text.isdecimal() and int(text) > 0:
            return int(text)
    return None


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cores, _cgroup_cores()))


def _cgroup_cores() -> float:
    for files in ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        try:
            quota, period = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split()
            if int(quota) > 0:
                return math.ceil(int(quota) / int(period))
        except (OSError, ValueError):
            continue
    return math.inf
