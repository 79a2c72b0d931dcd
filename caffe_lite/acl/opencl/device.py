"""One open device: its queue, its limits and its built programs."""

import contextlib
import functools
import logging
import math
import warnings
from typing import Any, NamedTuple

from caffe_lite.acl.opencl.driver import Owner, calling, kernel_of
from caffe_lite.backend.counters import counters
from caffe_lite.support import cache
from caffe_lite.support.locks import new_lock
from caffe_lite.support.progress import progress
from caffe_lite.support.weak import WeakValues

_PROBE = "__kernel void probe(__global float* y) { y[0] = sqrt(y[0]); }"
_POCL = "Portable Computing Language"
_LLVMPIPE_ROUNDS = 50_000  # it silently ends a work-item's loops after 65,535 rounds in all
_ALIGNMENT_BITS = 1024  # of the host's blocks


@functools.cache
def _announce(device: str) -> None:
    logging.getLogger("caffe_lite").warning("caffe_lite: compiling kernels for %s", device)


class DeviceInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    platform: str
    kind: str  # "GPU", "accelerator" or "CPU"
    driver: str


class Device(Owner):
    """It can be made only if a kernel builds on it."""

    def __init__(self, info: DeviceInfo, handle: Any) -> None:
        super().__init__()
        self.info, self.name, self.handle = info, info.name, handle
        self.lock = new_lock()
        self.constants: WeakValues[Any] = WeakValues()  # by content
        self.over_host: WeakValues[Any] = WeakValues()  # buffers, by address
        self.emulates_a_gpu = info.name.startswith("llvmpipe")
        self.longest_loop = _LLVMPIPE_ROUNDS if self.emulates_a_gpu else math.inf
        self._programs: dict[str, Any] = {}
        with calling(f"open {info.name}") as cl:
            self.identity = " / ".join([info.name, info.platform, handle.platform.version, info.driver])
            self.compute_units: int = handle.max_compute_units
            self.vector_width: int = handle.native_vector_width_float
            # Lowered when a kernel turns out to allow less.
            self.largest_group: int = min(handle.max_work_group_size, handle.max_work_item_sizes[0])
            self.largest_buffer: int = handle.max_mem_alloc_size
            self.memory_bytes: int = handle.global_mem_size
            self.local_bytes: int = handle.local_mem_size
            self.has_local_memory: bool = handle.local_mem_type == cl.device_local_mem_type.LOCAL  # or only its name
            self.shares_memory = bool(handle.host_unified_memory) and handle.mem_base_addr_align <= _ALIGNMENT_BITS
            self._options = ["-cl-std=CL1.2", "-cl-denorms-are-zero", "-w"]
            if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
                self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")  # quotients get rounded to indices
            self.context = cl.Context([handle])
            self.queue = cl.CommandQueue(self.context)
            kernel_of(cl, self.program("probe", _PROBE), "probe")

    def program(self, name: str, source: str) -> Any:
        """Built once in a process, and compiled once for each device and driver."""
        with calling(f"build the kernel {name}") as cl, self.lock:
            if source not in self._programs:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", cl.CompilerWarning)
                    self._programs[source] = self._build(cl, name, source)
                counters.builds += 1
            return self._programs[source]

    def _build(self, cl: Any, name: str, source: str) -> Any:
        entry = f"opencl-{name}-{cache.digest(self.identity, self._options, source)}"
        binary = cache.load(entry)
        if binary:
            with contextlib.suppress(cl.Error):  # a driver may refuse what it wrote itself; that is only a miss
                return cl.Program(self.context, [self.handle], [binary]).build(self._options, cache_dir=False)
        is_new = binary is None and source != _PROBE
        if is_new:
            _announce(self.name)
        with progress(f"Compiling {name} for OpenCL") if is_new else contextlib.nullcontext():
            program = cl.Program(self.context, source).build(self._options, cache_dir=False)  # one cache is enough
        if binary != b"" and cache.folder():
            cache.store(entry, self._binary_of(program))
        return program

    def _binary_of(self, program: Any) -> bytes:
        """Empty on PoCL, which keeps its own and would compile the kernel again to give one out."""
        return b"" if self.info.platform == _POCL else bytes(program.binaries[0])
