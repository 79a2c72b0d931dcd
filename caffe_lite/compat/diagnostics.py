"""pycaffe's `log`, `init_log` and `Timer`."""

import sys
import time

_least_severity = 0  # glog's scale, where 0 is INFO


def init_log(level: int = 0, stderr: bool = True) -> None:
    """A level above 0 silences `log`. caffe_lite writes no log files."""
    global _least_severity
    _least_severity = level


def set_logging_disabled() -> None:
    """FlowNet's way to say `init_log(1)`."""
    init_log(1)


def log(message: str) -> None:
    """Write a line to stderr."""
    if _least_severity <= 0:
        print(message, file=sys.stderr)


class Timer:
    """A stopwatch. Reading `ms` stops it."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        """Start from zero, unless it is running."""
        if self._started is None:
            self._started = time.perf_counter()

    def stop(self) -> None:
        """Stop, if it is running."""
        if self._started is not None:
            self._seconds, self._started = time.perf_counter() - self._started, None

    @property
    def ms(self) -> float:
        """Milliseconds from the start to the stop."""
        self.stop()
        return 1000 * self._seconds
