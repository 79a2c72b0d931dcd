"""The processor that kernels are compiled for. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose another, as for Numba."""

import functools
import itertools
import json
import os
import platform
from pathlib import Path
from typing import NamedTuple

import llvmlite

from caffe_lite.support import cache
from caffe_lite.support.imports import import_whole
from caffe_lite.support.shapes import ceil_div

_MODEL_FIELDS = "vendor_id", "cpu family", "model", "flags"  # of an x86 processor in /proc/cpuinfo


class Tile(NamedTuple):
    """A register tile: so many pixels by `vectors` vectors of channels. The lower heights serve remainders."""

    lanes: int
    vectors: int
    heights: tuple[int, ...]

    @property
    def width(self) -> int:
        return self.lanes * self.vectors


class Target(NamedTuple):
    name: str
    features: str
    triple: str
    lanes: int
    registers: int
    near_floats: int  # in one core's level 1 cache for data
    cache_floats: int  # in its level 2 cache

    @property
    def instruction_set(self) -> tuple[str, str, str]:
        return self.name, self.features, self.triple

    @property
    def bfloat16_dot(self) -> str:
        """The function that multiplies pairs of bfloat16, where that beats float32. On cores with AMX it does not."""
        return "dot" if "+avx512bf16" in self.features and "+amx-bf16" not in self.features else ""

    @property
    def byte_dot(self) -> str:
        """How bytes are multiplied: a name in kernels/support/quads.py."""
        present = self.features.split(",")
        if ("+avx512vnni" if self.lanes == 16 else "+avxvnni") in present:
            return "vnni"
        if "+avx2" in present and (self.lanes == 8 or "+avx512bw" in present):
            return "pairs"
        return "sdot" if "+dotprod" in present else "portable"

    def lanes_for(self, channels: int) -> int:
        """The widest vector that the channels fill."""
        return min(self.lanes, 1 << channels.bit_length() - 1)

    @functools.cache  # noqa: B019  (a process has one target)
    def tile_for(self, channels: int) -> Tile:
        lanes = self.lanes_for(channels)
        needed = ceil_div(channels, lanes)
        # By the number of vectors: the heights, and the share of the peak that the tile reaches.
        shapes = (
            {4: ((6, 5, 4), 1.0), 3: ((8, 6, 4), 0.98), 2: ((10, 8, 4), 0.9), 1: ((10, 8, 4), 0.6)}
            if self.registers == 32
            else {2: ((6, 5, 4), 1.0), 3: ((4, 3), 0.93), 1: ((8, 4), 0.7)}
        )
        vectors = min(shapes, key=lambda count: ceil_div(needed, count) * count / shapes[count][1])
        return Tile(lanes, vectors, shapes[vectors][0])


def _cache_floats(index: int, usual: int) -> int:
    try:
        size = Path(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size").read_text()
        return min(max(int(size.strip().rstrip("K")) * 256, usual // 2), 4 * usual)
    except (OSError, ValueError):
        return usual


def _ask_llvm() -> list[str]:
    llvm = import_whole("llvmlite.binding")
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # it cannot tell on some systems
        features = ""
    return [llvm.get_host_cpu_name(), features, llvm.get_process_triple()]


def _processor_model() -> list[str]:
    """Empty unless this is Linux on x86-64."""
    try:
        with open("/proc/cpuinfo") as lines:
            first_core = list(itertools.takewhile(str.strip, lines))
    except OSError:
        return []
    return [line for line in first_core if line.startswith(_MODEL_FIELDS)] if platform.machine() == "x86_64" else []


def _host() -> list[str]:
    """This processor's name, features and triple. They are cached, so that a warm process need not load LLVM."""
    model = _processor_model()
    if not model:
        return _ask_llvm()
    entry = f"processor-{cache.digest(model, llvmlite.__version__)}"
    known = cache.load(entry)
    if known is None:
        cache.store(entry, known := json.dumps(_ask_llvm()).encode())
    return list(json.loads(known))


@functools.cache
def target() -> Target:
    name, features, triple = _host()
    name = os.environ.get("NUMBA_CPU_NAME") or name
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else features)
    present = features.split(",")
    lanes = 16 if "+avx512f" in present else 8 if "+avx" in present or "+avx2" in present else 4
    registers = 32 if lanes == 16 or not triple.startswith("x86") else 16
    return Target(name, features, triple, lanes, registers, _cache_floats(0, 1 << 13), _cache_floats(2, 1 << 17))
