"""The processor that kernels are compiled for. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose another, as for Numba."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

_C_FUNCTIONS = "memset memcpy memmove expf logf powf sqrtf floorf ceilf fmaf exp log pow floor ceil"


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
    lanes: int
    registers: int
    near_floats: int  # in one core's level 1 cache for data
    cache_floats: int  # in its level 2 cache

    @property
    def bfloat16_dot(self) -> str:
        """The function that multiplies pairs of bfloat16, where that beats float32. On cores with AMX it does not."""
        return "dot" if "+avx512bf16" in self.features and "+amx-bf16" not in self.features else ""

    def lanes_for(self, channels: int) -> int:
        """The widest vector that the channels fill."""
        return min(self.lanes, 1 << channels.bit_length() - 1)

    @functools.cache  # noqa: B019  (a process has one target)
    def tile_for(self, channels: int) -> Tile:
        lanes = self.lanes_for(channels)
        needed = -(-channels // lanes)
        # By the number of vectors: the heights, and the share of the peak that the tile reaches.
        shapes = (
            {4: ((6, 5, 4), 1.0), 3: ((8, 6, 4), 0.98), 2: ((10, 8, 4), 0.9), 1: ((10, 8, 4), 0.6)}
            if self.registers == 32
            else {2: ((6, 5, 4), 1.0), 3: ((4, 3), 0.93), 1: ((8, 4), 0.7)}
        )
        vectors = min(shapes, key=lambda count: -(-needed // count) * count / shapes[count][1])
        return Tile(lanes, vectors, shapes[vectors][0])

    def machine(self) -> llvm.TargetMachine:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        architecture = llvm.Target.from_triple(llvm.get_process_triple())
        reloc = "static" if architecture.name.startswith("x86") else "default"
        return architecture.create_target_machine(self.name, self.features, 3, reloc, "jitdefault", jit=True)


def _cache_floats(index: int, usual: int) -> int:
    try:
        size = Path(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size").read_text()
        return min(max(int(size.strip().rstrip("K")) * 256, usual // 2), 4 * usual)
    except (OSError, ValueError):
        return usual


@functools.cache
def target() -> Target:
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        try:
            features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot tell on some systems
            features = ""
    present = features.split(",")
    lanes = 16 if "+avx512f" in present else 8 if "+avx" in present or "+avx2" in present else 4
    registers = 32 if lanes == 16 or not llvm.get_process_triple().startswith("x86") else 16
    caches = _cache_floats(0, 1 << 13), _cache_floats(2, 1 << 17)
    return Target(name or llvm.get_host_cpu_name(), features, lanes, registers, *caches)


@functools.cache
def system_functions() -> dict[str, int]:
    """The addresses of all that a kernel may call. The loader would crash on any other symbol."""
    windows = sys.platform == "win32"
    library = ctypes.CDLL("ucrtbase" if windows else None)
    functions = {name: getattr(library, name) for name in _C_FUNCTIONS.split()}
    functions["caffe_lite_sleep"] = ctypes.CDLL("kernel32").SwitchToThread if windows else library.usleep
    return {name: ctypes.cast(function, ctypes.c_void_p).value or 0 for name, function in functions.items()}
