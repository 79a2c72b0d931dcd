"""Worker threads. They run native code without the GIL while there is work, and sleep on a lock when there is none."""

import atexit
import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable

from caffe_lite.cpu.loader import kernel
from caffe_lite.support.memory import LINE, Block

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_Arguments = ctypes.c_int64 * 5  # state, me, launches, threads, scratch_bytes


@functools.cache
def _dispatch() -> Callable[..., None]:
    return _Entry(kernel("dispatch").code.address)


class ThreadPool:
    def __init__(self, threads: int) -> None:
        self.threads, self.closed = threads, False
        self.state = Block.allocate((threads + 2) * 2 * LINE, zeroed=True)
        self.alarms = [threading.Lock() for _ in range(1, threads)]
        self.workers = []
        for me, alarm in enumerate(self.alarms, 1):
            worker = threading.Thread(target=self._serve, args=(me, alarm, _dispatch()), name="caffe_lite", daemon=True)
            with contextlib.suppress(RuntimeError):  # no more threads: the others take this one's share
                worker.start()
                self.workers.append(worker)

    def _serve(self, me: int, alarm: threading.Lock, dispatch: Callable[..., None]) -> None:
        arguments = _Arguments(self.state.address, me, 0, self.threads, 0)
        while alarm.acquire() and not self.closed:
            dispatch(arguments, 0, 0, None)

    def wake(self) -> None:
        for alarm in self.alarms:
            if alarm.locked():
                alarm.release()

    def close(self) -> None:
        self.closed = True
        self.wake()
        for worker in self.workers:
            worker.join(1)


_pool: ThreadPool | None = None
_leading = threading.Lock()


def run(address: int, first: int, last: int, scratch: int, scratch_bytes: int, threads: int) -> None:
    """Run rows of the table of launches at `address`. While another thread leads the pool, the caller works alone."""
    global _pool
    if threads == 1 or _leading.locked():
        return _dispatch()(_Arguments(0, 0, address, 1, 0), first, last, scratch)
    with _leading:
        if _pool is None or _pool.threads != threads or _pool.closed:
            _close()
            _pool = ThreadPool(threads)
        _pool.wake()
        _dispatch()(_Arguments(_pool.state.address, 0, address, threads, scratch_bytes), first, last, scratch)


@atexit.register
def _close() -> None:
    if _pool is not None:
        _pool.close()


def _start_afresh() -> None:
    global _pool, _leading
    _pool, _leading = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
