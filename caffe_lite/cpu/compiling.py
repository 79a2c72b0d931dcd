"""Compiles a batch of kernels on all the cores.

LLVM runs in one thread of a process at a time, so helpers are processes. Whatever a helper cannot do, this process
does.
"""

import contextlib
import functools
import importlib
import logging
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from caffe_lite.cpu.kernels.support.compiler import compile_entry, machine_for
from caffe_lite.cpu.linking import system_functions
from caffe_lite.cpu.target import target
from caffe_lite.errors import CaffeError
from caffe_lite.support.children import child_command, child_environment
from caffe_lite.support.collector import collector_paused

_JOBS_A_HELPER = 5  # starting one takes as long as a few jobs
_MOST_HELPERS = 4  # they finish before this process has run Numba
_HELPER_SECONDS = 120  # after which one counts as stuck
_NUMBA_DEFAULTS = {"NUMBA_DISABLE_JIT": "0", "NUMBA_OPT": "3", "NUMBA_BOUNDSCHECK": "0", "NUMBA_DEBUGINFO": "0"}

_log = logging.getLogger("caffe_lite")

Keep = Callable[[str, bytes], None]  # takes a symbol and its entry


class Job(NamedTuple):
    module: str
    specialisation: dict[str, Any]
    symbol: str

    @property
    def needs_numba(self) -> bool:
        return not self.module.startswith("vectors.")

    @collector_paused()
    def run(self) -> bytes:
        return compile_entry(*self, machine_for(target().name, target().features), system_functions().keys())


def compile_all(jobs: list[Job], keep: Keep) -> None:
    """This process starts with the jobs that need Numba, and then joins the helpers at the others."""
    from caffe_lite.support.progress import progress

    if not jobs:
        return
    _announce()
    shared = deque(job for job in jobs if not job.needs_numba)
    with progress("Compiling kernels", len(jobs)) as advance:

        def done(symbol: str, entry: bytes) -> None:
            _log.info("compiled %s", symbol)
            keep(symbol, entry)
            advance()

        helpers = _start_helpers(shared, done)
        _compile_with_numba(deque(job for job in jobs if job.needs_numba), done)
        _work_through(shared, done)
        for helper in helpers:
            helper.join()
        _work_through(shared, done)


def _compile_with_numba(jobs: deque[Job], done: Keep) -> None:
    """Numba's settings hold for a whole process. Where they are for debugging, a helper without them does the work."""
    if jobs and _is_numba_set_to_debug():
        if _can_start_helpers():
            _feed_helper(jobs, done)
        if jobs:
            raise CaffeError(f"kernels cannot be compiled here while any of {', '.join(_NUMBA_DEFAULTS)} is set")
    _work_through(jobs, done)


def _is_numba_set_to_debug() -> bool:
    config: Any = importlib.import_module("numba.core.config")
    return bool(config.DISABLE_JIT or config.OPT != 3 or config.BOUNDSCHECK or config.DEBUGINFO_DEFAULT)


@functools.cache
def _announce() -> None:
    from caffe_lite.support import cache

    place = cache.folder()
    kept = f"once; they are kept in {place}" if place else "set CAFFE_LITE_CACHE to a private folder to keep them"
    _log.warning("caffe_lite: compiling kernels for this CPU, which takes a few seconds (%s)", kept)


def _next(jobs: deque[Job]) -> Job | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None


def _work_through(jobs: deque[Job], done: Keep) -> None:
    while job := _next(jobs):
        done(job.symbol, job.run())


def _can_start_helpers() -> bool:
    """In a frozen program, or a server that embeds Python, the executable is that program."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


def _start_helpers(jobs: deque[Job], done: Keep) -> list[threading.Thread]:
    from caffe_lite.core.options import get_num_threads

    if not _can_start_helpers():
        return []
    helpers = []
    for _ in range(min(get_num_threads() - 1, len(jobs) // _JOBS_A_HELPER, _MOST_HELPERS)):
        helper = threading.Thread(target=_feed_helper, args=(jobs, done), name="caffe_lite compiler")
        with contextlib.suppress(RuntimeError):  # no more threads can be had
            helper.start()
            helpers.append(helper)
    return helpers


def _feed_helper(jobs: deque[Job], done: Keep) -> None:
    command = child_command(__name__, "serve")
    environment = child_environment() | _NUMBA_DEFAULTS
    pipe, job = subprocess.PIPE, None
    with (
        contextlib.suppress(OSError, EOFError, RuntimeError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as process,
    ):
        assert process.stdin and process.stdout
        watchdog = threading.Timer(_HELPER_SECONDS, process.kill)
        watchdog.start()
        try:
            same_target = pickle.load(process.stdout) == target().instruction_set
            while same_target and (job := _next(jobs)):
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                done(job.symbol, pickle.load(process.stdout))
        finally:
            watchdog.cancel()
            process.kill()
    if job:
        jobs.append(job)


def serve() -> None:
    """A helper's life: it names its processor, and then answers each job with an entry."""
    answer: object = target().instruction_set
    while True:
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        answer = pickle.load(sys.stdin.buffer).run()
