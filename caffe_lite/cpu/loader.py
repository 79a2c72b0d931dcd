"""Kernels as machine code. From the cache they need no compiler; those that it lacks are compiled together."""

import functools
import importlib.util
import json
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import llvmlite

from caffe_lite.cpu.linking import link_flat, link_object
from caffe_lite.cpu.target import target
from caffe_lite.support import cache
from caffe_lite.support.interrupts import uninterrupted
from caffe_lite.support.locks import make_forks_wait, new_lock

Result = TypeVar("Result")

_SOURCES = Path(__file__).with_name("kernels")

_lock = new_lock()
# Compiling uses these, and each has a fork hook that takes a lock of its own.
_HOLD_LOCKS_OVER_FORKS = "logging", "filelock", "concurrent.futures.thread"


class Code(NamedTuple):
    """A kernel in memory."""

    address: int
    parameters: list[str]
    in_order: Callable[[dict[str, Any]], tuple[Any, ...]]  # the values of its arguments
    floats: list[int]  # which of them are float32 numbers
    has_table: bool  # whether the last is a list


class Kernel:
    """A kernel or a routine. It is loaded when its code is first asked for."""

    def __init__(self, name: str, specialisation: dict[str, Any]) -> None:
        self.name = name
        self.specialisation = specialisation
        self.module, source = _source(name)
        self.symbol = f"{name}_{cache.digest(source, sorted(specialisation.items()), _toolchain())}"
        self._code: Code | None = None

    @property
    def code(self) -> Code:
        if self._code is None:
            self._code = _load(self)
        return self._code


_missing: dict[str, Kernel] = {}  # asked for, and not in the cache
_compiled: dict[str, bytes] = {}  # by this process, which may have no cache


@functools.cache
def kernel(name: str, /, **specialisation: Any) -> Kernel:
    """Asking for a kernel that may never run is a way to have it compiled with the next batch."""
    wanted = Kernel(name, specialisation)
    if not cache.has(wanted.symbol):
        _missing[wanted.symbol] = wanted
    return wanted


def compile_missing() -> None:
    if _missing:
        _uninterrupted_under_lock(_HOLD_LOCKS_OVER_FORKS, _compile_missing)


def _uninterrupted_under_lock(needed: tuple[str, ...], work: Callable[..., Result], *arguments: Any) -> Result:
    """For whatever calls Numba or LLVM, which get over neither an interrupt nor a second thread."""

    def locked() -> Result:
        make_forks_wait(_lock, needed)  # so that no child is born in the middle of a compilation
        with _lock:
            return work(*arguments)

    return uninterrupted(locked)


def _compile_missing() -> None:
    taken = [_missing.pop(symbol) for symbol in list(_missing)]
    _compile([wanted for wanted in taken if not cache.has(wanted.symbol)])  # another process may have


def _compile(kernels: list[Kernel]) -> None:
    from caffe_lite.cpu.compiling import Job, compile_all

    compile_all([Job(k.module, k.specialisation, k.symbol) for k in kernels if k.symbol not in _compiled], _keep)


def _keep(symbol: str, entry: bytes) -> None:
    _compiled[symbol] = entry
    cache.store(symbol, entry)


def _load(wanted: Kernel) -> Code:
    symbol = wanted.symbol
    entry = _compiled.get(symbol) or cache.load(symbol)
    if entry is None:
        _uninterrupted_under_lock(_HOLD_LOCKS_OVER_FORKS, _compile, [wanted])
        entry = _compiled[symbol]
    header, code = entry.split(b"\n", 1)
    kinds, layout = json.loads(header)
    address = link_flat(code, *layout) if layout else _uninterrupted_under_lock((), link_object, code, symbol)
    floats = [index for index, kind in enumerate(kinds.values()) if kind == "Vector"]
    in_order = operator.itemgetter(*kinds) if kinds else tuple
    return Code(address, list(kinds), in_order, floats, "Table" in kinds.values())


@functools.cache
def _source(name: str) -> tuple[str, str]:
    """Its module within `kernels`, and the digest of that."""
    file = _SOURCES / f"{name}.py"
    if file.exists():
        return name, cache.digest(file.read_bytes())
    return f"vectors.{name}", cache.digest((_SOURCES / "vectors" / file.name).read_bytes())


@functools.cache
def _toolchain() -> str:
    """Everything besides a kernel's own source that decides its machine code."""
    numba = importlib.util.find_spec("numba")
    version = Path(numba.origin).with_name("_version.py") if numba and numba.origin else None
    files = [*sorted(_SOURCES.glob("support/*.py")), *([version] if version and version.exists() else [])]
    return cache.digest([file.read_bytes() for file in files], llvmlite.__version__, target().instruction_set)
