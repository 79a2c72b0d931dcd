"""The same shards from a Dask cluster. Workers read the images and run the net; only the caller writes."""

import itertools
import os
import threading
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.imports import import_extra
from caffe_lite.tools.extract.pipeline import Advance, Part, Pipeline
from caffe_lite.tools.extract.store import Work
from caffe_lite.tools.nets.blueprint import Blueprint
from caffe_lite.tools.running import RunOptions
from caffe_lite.tools.streaming.decoding import NOT_FOUND

distributed: Any = import_extra("distributed", "dask")

PATIENCE = 60  # seconds that the cluster may be without a worker
_CHECK_EVERY = 2  # seconds

_ONE_AT_A_TIME = threading.Lock()  # a pass uses all of its worker's cores, and flags hold for the whole process


class _Model(distributed.WorkerPlugin):
    """The scheduler keeps a plugin, and hands it to every worker: to one that joins late or restarts, too."""

    def __init__(self, blueprint: Blueprint, pipeline: Pipeline, run: RunOptions) -> None:
        self.blueprint, self.pipeline, self.run = blueprint, pipeline, run
        self.net: Net | None = None

    def shard(self, part: Part) -> Work:
        with _ONE_AT_A_TIME, self.run.applied():
            if self.net is None:
                self.net = self.blueprint.build(load=self.run.load)
            (work,) = self.pipeline.shards(self.net, [part], lambda count: None)
            return work


def _make_shard(plugin: str, part: Part) -> Work:
    return distributed.get_worker().plugins[plugin].shard(part)


def shards(
    scheduler: Any, blueprint: Blueprint, pipeline: Pipeline, run: RunOptions, parts: Iterable[Part], advance: Advance
) -> Generator[Work, None, None]:
    """In the order that they finish. `scheduler` is an address or a distributed.Client."""
    with ExitStack() as stack:
        client = scheduler if isinstance(scheduler, distributed.Client) else stack.enter_context(_connect(scheduler))
        plugin = f"caffe_lite-extract-{uuid.uuid4().hex}"
        running: dict[Any, Part] = {}
        stack.callback(_tidy_up, client, plugin, running)
        try:
            _install(client, _Model(blueprint, pipeline, run), plugin)
            waiting, news = iter(parts), threading.Event()
            for workers in _worker_counts(client):
                # One at work and one ready bounds the memory. An adaptive cluster has no worker until it has a task.
                room = 2 * max(workers, 1) - len(running)
                for part in itertools.islice(waiting, max(room, 0)):
                    future = client.submit(_make_shard, plugin, part, key=f"{plugin}-{part.number}")
                    future.add_done_callback(lambda _: news.set())
                    running[future] = part
                if not running:
                    return
                news.wait(_CHECK_EVERY)
                news.clear()
                for future in [future for future in running if future.done()]:
                    part = running.pop(future)
                    work = _result(future, part)
                    advance(len(part.paths))
                    yield work
        except (OSError, distributed.CancelledError) as error:
            raise CaffeError(f"lost the Dask cluster ({error}); run the job again to resume it") from error


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise CaffeError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _install(client: Any, model: _Model, name: str) -> None:
    try:
        client.register_plugin(model, name)
    except ImportError as error:
        raise CaffeError(f"the Dask scheduler and its workers need this version of caffe_lite: {error}") from None


def _worker_counts(client: Any) -> Iterator[int]:
    """The present number, whenever it is asked for."""
    last_seen = time.monotonic()
    while client.status == "running":
        if count := len(client.nthreads()):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > PATIENCE:
            raise CaffeError(f"the Dask cluster has had no worker for {PATIENCE} seconds")
        yield count
    raise ConnectionError("the scheduler closed the connection")


def _result(future: Any, part: Part) -> Work:
    try:
        work: Work = future.result()
    except distributed.KilledWorker:
        images = f"{part.paths[0]} to {part.paths[-1]}"
        raise CaffeError(f"shard {part.number} ({images}) killed every worker that tried it") from None
    # Otherwise a worker without the shared disk would record good images as unreadable.
    for image in work.shard.skipped:
        if image.reason == NOT_FOUND and os.path.exists(image.path):
            raise CaffeError(f"a Dask worker cannot see {image.path}: workers need the images under the same paths")
    return work


def _tidy_up(client: Any, plugin: str, running: Iterable[Any]) -> None:
    if client.status == "running":
        with suppress(OSError, ValueError):  # the cluster may be gone, or never have had the plugin
            client.cancel(list(running))
            client.unregister_worker_plugin(plugin)
