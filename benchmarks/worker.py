"""One engine in a process of its own, so that no two share threads or memory."""

import contextlib
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from engines import ENGINES

_ROUND_SECONDS = 0.3


def peak_megabytes() -> float:
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) / 1024


def _serve(
    pipe: Connection, engine: str, folder: Path, x: np.ndarray, outputs: Sequence[str], threads: int, is_cold: bool
) -> None:
    os.chdir(folder)
    if is_cold:
        os.environ.update(dict.fromkeys(["CAFFE_LITE_CACHE", "POCL_CACHE_DIR"], tempfile.mkdtemp(dir=folder)))
    with open("log", "a") as log:  # engines chat
        for stream in 1, 2:
            os.dup2(log.fileno(), stream)
    began = time.perf_counter()
    run = ENGINES[engine](x.shape, outputs, threads)
    results = [np.array(result) for result in run(x)]
    pipe.send((results, {"start": 1e3 * (time.perf_counter() - began), "memory": peak_megabytes()}))
    while pipe.recv():
        stamps = [time.perf_counter()]
        while len(stamps) < 4 or stamps[-1] - stamps[0] < _ROUND_SECONDS:
            run(x)
            stamps.append(time.perf_counter())
        pipe.send(1e3 * statistics.median(np.diff(stamps)))


class Worker(contextlib.AbstractContextManager["Worker"]):
    """`results` is None if the engine cannot run the model."""

    def __init__(
        self, engine: str, folder: Path, x: np.ndarray, outputs: Sequence[str], threads: int, is_cold: bool = False
    ) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(theirs, engine, folder, x, outputs, threads, is_cold))
        self._process.start()
        theirs.close()
        try:
            self.results, self.first_run = self._pipe.recv()
        except EOFError:
            self.results, self.first_run = None, {}

    def time_a_round(self) -> float:
        time.sleep(0.1)  # for the last engine's threads to stop spinning
        self._pipe.send(True)
        return self._pipe.recv()

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
