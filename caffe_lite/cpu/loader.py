"""Kernels as machine code: from the cache with llvmlite alone, or compiled by Numba on a miss."""

import ctypes
import functools
import importlib
import importlib.util
import json
import operator
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from caffe_lite.cpu.target import target
from caffe_lite.support import cache
from caffe_lite.support.interrupts import uninterrupted

_SOURCES = Path(__file__).with_name("kernels")
# All that a kernel may call. The loader would crash on any other symbol.
_C_FUNCTIONS = "memset memcpy memmove expf logf powf sqrtf floorf ceilf fmaf exp log pow floor ceil"

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # so that no child is born in the middle of a compilation
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


class Kernel(NamedTuple):
    name: str
    address: int
    parameters: list[str]
    in_order: Callable[[dict[str, Any]], tuple[Any, ...]]  # the values of its arguments
    floats: list[int]  # which of them are float32 numbers
    has_table: bool  # whether the last is a list


@functools.cache
def _system_functions() -> dict[str, int]:
    windows = sys.platform == "win32"
    library = ctypes.CDLL("ucrtbase" if windows else None)
    functions = {name: getattr(library, name) for name in _C_FUNCTIONS.split()}
    functions["caffe_lite_sleep"] = ctypes.CDLL("kernel32").SwitchToThread if windows else library.usleep
    return {name: ctypes.cast(function, ctypes.c_void_p).value or 0 for name, function in functions.items()}


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    machine = target().machine()
    for name, address in _system_functions().items():
        llvm.add_symbol(name, address)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@functools.cache
def _toolchain() -> str:
    """Everything besides a kernel's own source that decides its machine code."""
    numba = importlib.util.find_spec("numba")
    version = Path(numba.origin).with_name("_version.py") if numba and numba.origin else None
    files = [*sorted(_SOURCES.glob("support/*.py")), *([version] if version and version.exists() else [])]
    return cache.digest(
        [file.read_bytes() for file in files], llvmlite.__version__, llvm.get_process_triple(), target()[:2]
    )


@functools.cache
def _announce() -> Any:
    import logging

    log, place = logging.getLogger("caffe_lite"), cache.folder()
    kept = f"once; they are kept in {place}" if place else "set CAFFE_LITE_CACHE to a private folder to keep them"
    log.warning("caffe_lite: compiling kernels for this CPU, about a second each (%s)", kept)
    return log


def _compile(name: str, specialisation: dict[str, Any], symbol: str) -> bytes:
    _announce().info("compiling the %s kernel", name)
    from caffe_lite.cpu.kernels.support.compiler import compile_object

    body = importlib.import_module(f"caffe_lite.cpu.kernels.{name}").build(**specialisation)
    code, parameters = compile_object(body, symbol, target().machine(), _system_functions().keys())
    return json.dumps(parameters).encode() + b"\n" + code


@functools.cache
def load_kernel(name: str, /, **specialisation: Any) -> Kernel:
    return uninterrupted(_load, name, specialisation)  # neither Numba nor llvmlite gets over an interrupt


def _load(name: str, specialisation: dict[str, Any]) -> Kernel:
    source = (_SOURCES / f"{name}.py").read_bytes()
    symbol = f"{name}_{cache.digest(source, sorted(specialisation.items()), _toolchain())}"
    with _lock:
        entry = cache.load(symbol)
        if entry is None:
            entry = _compile(name, specialisation, symbol)
            cache.store(symbol, entry)
        parameters, code = entry.split(b"\n", 1)
        if not _engine().get_function_address(symbol):
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
        address, kinds = _engine().get_function_address(symbol), json.loads(parameters)
    floats = [index for index, kind in enumerate(kinds.values()) if kind == "float"]
    return Kernel(name, address, list(kinds), operator.itemgetter(*kinds), floats, "Table" in kinds.values())
