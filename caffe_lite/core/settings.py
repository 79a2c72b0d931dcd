"""What holds for the whole process: mode, precision, threads and the random generator."""

import math
import operator
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caffe_lite.core import changes
from caffe_lite.errors import CaffeError

MODES = ("cpu", "gpu")
PRECISIONS = ("float32", "bfloat16", "float16")
MAX_THREADS = 256

_chosen = {"CAFFE_LITE_MODE": "cpu", "CAFFE_LITE_PRECISION": "float32"}
_threads: int | None = None
_generator: "np.random.Generator | None" = None


def _checked(what: str, value: str, valid: Sequence[str]) -> str:
    if value not in valid:
        raise CaffeError(f"{what} must be one of {', '.join(valid)}; found {value!r}")
    return value


def _setting(variable: str, valid: Sequence[str]) -> str:
    """The environment wins, since it is the only way to steer a script that cannot be edited."""
    return _checked(variable, os.environ.get(variable, "").strip().lower() or _chosen[variable], valid)


def switch(variable: str) -> bool:
    """An environment variable that is off when it is unset or 0."""
    value = os.environ.get(variable, "").strip() or "0"
    if not value.isdecimal():
        raise CaffeError(f"{variable} must be 0 or 1, found {value!r}")
    return int(value) != 0


def mode() -> str:
    return _setting("CAFFE_LITE_MODE", MODES)


def chosen_mode() -> str:
    """The mode that calls have asked for."""
    return _chosen["CAFFE_LITE_MODE"]


def forced_mode() -> str | None:
    """The mode that the environment insists on, if it does."""
    return mode() if os.environ.get("CAFFE_LITE_MODE", "").strip() else None


def set_mode(name: str) -> None:
    _chosen["CAFFE_LITE_MODE"] = _checked("the mode", name, MODES)
    changes.note()


def get_precision() -> str:
    return _setting("CAFFE_LITE_PRECISION", PRECISIONS)


def set_precision(name: str) -> None:
    """Allow "bfloat16" on the CPU or "float16" on OpenCL, or return to "float32"."""
    _chosen["CAFFE_LITE_PRECISION"] = _checked("the precision", name, PRECISIONS)
    changes.note()


def _cgroup_cores() -> float:
    for files in ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        try:
            quota, period = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split()
            if int(quota) > 0:
                return math.ceil(int(quota) / int(period))
        except (OSError, ValueError):
            continue
    return math.inf


def _default_threads() -> int:
    for variable in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        text = os.environ.get(variable, "").split(",")[0].strip()
        if text.isdecimal() and int(text) > 0:
            return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cores, _cgroup_cores()))


def get_num_threads() -> int:
    global _threads
    if _threads is None:
        _threads = min(_default_threads(), MAX_THREADS)
    return _threads


def set_num_threads(count: int) -> None:
    """How many threads a pass may use on the CPU, the calling one included."""
    global _threads
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, found {count}")
    _threads = int(count)
    changes.note()


def random_generator() -> "np.random.Generator":
    global _generator
    if _generator is None:
        _generator = np.random.default_rng()
    return _generator


def random_seed() -> int:
    """A seed for values that are drawn later. Until a seed is set, this spares the import of numpy.random."""
    return int.from_bytes(os.urandom(8) if _generator is None else _generator.bytes(8), "little")


def set_random_seed(seed: int) -> None:
    """Make fillers, Dropout and shuffling repeatable. NumPy's global generator is left alone."""
    global _generator
    _generator = np.random.default_rng(seed)
