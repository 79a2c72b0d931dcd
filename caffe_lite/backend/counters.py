"""Running totals of the device's work that a steady pass should not repeat."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Counters:
    """For the whole process. To measure something, subtract a `dataclasses.replace(counters)` taken before it."""

    uploads: int = 0  # weights included
    upload_bytes: int = 0
    downloads: int = 0
    download_bytes: int = 0
    builds: int = 0  # programs, whether compiled or loaded from the cache
    allocations: int = 0
    configure_seconds: float = 0
    allocate_seconds: float = 0

    @contextlib.contextmanager
    def timing(self, total: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            setattr(self, total, getattr(self, total) + time.perf_counter() - start)


counters = Counters()
