"""Puts compiled code into memory that can be executed. It stays there until the process ends."""

import ctypes
import functools
import mmap
import struct
import sys
from collections.abc import Sequence
from typing import Any

from caffe_lite.errors import CaffeError

_C_FUNCTIONS = "memset memcpy memmove expf logf powf sqrtf floorf ceilf fmaf exp log pow floor ceil"
_APPLE_FUNCTIONS = "memset_pattern16 bzero"  # which LLVM makes of loops that fill an array


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@functools.cache
def system_functions() -> dict[str, int]:
    """The addresses of all that a kernel may call. Linking would crash on any other symbol."""
    names = _C_FUNCTIONS.split() + _APPLE_FUNCTIONS.split() * (sys.platform == "darwin")
    functions = {name: getattr(_c_library(), name) for name in names}
    is_windows = sys.platform == "win32"
    functions["caffe_lite_sleep"] = ctypes.CDLL("kernel32").SwitchToThread if is_windows else _c_library().usleep
    return {name: ctypes.cast(function, ctypes.c_void_p).value or 0 for name, function in functions.items()}


def link_flat(code: bytes, entry: int, addresses: Sequence[tuple[int, str, int]]) -> int:
    """For what `kernels/support/flattening.py` has laid out. Return the entry's address."""
    memory = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))  # a thread may still run it while the interpreter ends
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory.write(code)
    for place, function, addend in addresses:
        struct.pack_into("Q", memory, place, (system_functions()[function] if function else start) + addend)
    if _c_library().mprotect(ctypes.c_void_p(start), ctypes.c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise CaffeError("this system does not let a process run code that it has compiled")
    return start + entry


def link_object(code: bytes, symbol: str) -> int:
    """For any object file. Return the symbol's address."""
    import llvmlite.binding as llvm

    if not _engine().get_function_address(symbol):
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
    return int(_engine().get_function_address(symbol))


@functools.cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    from caffe_lite.cpu.kernels.support.compiler import machine_for
    from caffe_lite.cpu.target import target

    machine = machine_for(target().name, target().features)
    for name, address in system_functions().items():
        llvm.add_symbol(name, address)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
