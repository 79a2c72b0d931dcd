"""The steps of both sides in order, with their memory laid out, ready to be replayed."""

import itertools
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from caffe_lite.backend.arena import lifetimes, pack_offsets
from caffe_lite.backend.tensor import ARENA, Buffer, SideName
from caffe_lite.core.options import Options
from caffe_lite.errors import LayerError
from caffe_lite.support.locks import new_lock
from caffe_lite.support.memory import Block

# Runs some steps. It is given the arena, then the blocks of the program's bound buffers.
Runner = Callable[[Sequence[Block]], None]
Launch = TypeVar("Launch")


class Origin(NamedTuple):
    """Whose work a step does."""

    node: int = 0  # an index in the graph
    layer: int = 0  # a position in the net
    absorbed: tuple[int, ...] = ()  # later layers


class Linker(Protocol):
    name: SideName

    def merge(self, steps: list["Step[Any]"]) -> list["Step[Any]"]:
        """A chance to merge its own among all the program's steps, before memory is laid out."""

    def prepare(self, steps: Sequence["Step[Any]"]) -> None:
        """Called once with all of its steps, before any is linked."""

    def link(self, steps: Sequence["Step[Any]"]) -> Runner:
        """Make consecutive steps runnable. They have finished when the runner returns."""


class Step(Generic[Launch]):
    """One kernel launch or one transfer."""

    __slots__ = ("backend", "buffers", "flops", "label", "launch", "origin")

    def __init__(
        self, backend: Linker, label: str, buffers: list[Buffer], launch: Launch, origin: Origin, flops: float = 0
    ) -> None:
        self.backend = backend
        self.label = label  # the algorithm, for profiles
        self.buffers = buffers  # all that it reads or writes
        self.launch = launch
        self.origin = origin
        self.flops = flops


class Span(NamedTuple):
    """One kernel, one transfer or one host layer, as it ran."""

    layer: int  # its position in the net
    label: str
    side: str
    flops: float
    start: float = 0
    seconds: float = 0

    @property
    def is_transfer(self) -> bool:
        return self.label in ("upload", "download")


class Workspace:
    """The memory that all the programs of a net share."""

    def __init__(self) -> None:
        self.arenas: list[Block] = []  # idle ones: each run takes one, so that runs can overlap
        self.device_memory: dict[Hashable, Any] = {}  # by device
        self.device_lock = new_lock()  # runs take turns in the device's memory

    def take_arena(self, count: int) -> Block:
        try:
            arena = self.arenas.pop()
        except IndexError:
            return Block.allocate(count)
        if len(arena.array) >= count:
            return arena
        del arena  # first, so that the two are never held together
        return Block.allocate(count)


class Program:
    def __init__(self, workspace: Workspace, options: Options, titles: Mapping[int, str] | None = None) -> None:
        self.workspace = workspace
        self.options = options
        self.titles = titles or {}  # of the layers, for messages
        self.steps: list[Step[Any]] = []
        self.origin = Origin()  # of the steps being added
        self.checks: list[tuple[Buffer, str]] = []  # a flag that fails a run if it is above 0, and why
        self.packed: list[Any] = []  # the forms of weights that it runs on, which live as long as some program does
        self.arena_count = 0
        self.uses_device = False
        self.has_run = False
        self.runners: list[Runner] = []
        self.stepwise: list[tuple[Span, Origin, Runner]] = []
        self._bound = 0

    def bind(self, count: int) -> Buffer:
        """A host buffer that each run supplies, in the order of these calls."""
        self._bound += 1
        return Buffer("cpu", count, block=self._bound)

    def link(self, stepwise: bool = False) -> None:
        """Lay out memory and make the steps runnable: together, and for a profile also one by one."""
        steps, self.steps = self.steps, []  # they lead back here through their backend, and a cycle delays freeing
        backends = dict.fromkeys([step.backend for step in steps])
        for backend in backends:
            steps = backend.merge(steps)
        spans = lifetimes([step.buffers for step in steps], lambda b: b.side == "cpu" and b.block == ARENA)
        for flag, _ in self.checks:
            spans[flag][1] = len(steps)
        self.arena_count = pack_offsets(spans)
        for backend in backends:
            backend.prepare([step for step in steps if step.backend is backend])
            self.uses_device |= backend.name != "cpu"
        for backend, together in itertools.groupby(steps, lambda step: step.backend):
            self.runners.append(backend.link(list(together)))
        for step in steps if stepwise else ():
            span = Span(step.origin.layer, step.label, step.backend.name, step.flops)
            self.stepwise.append((span, step.origin, step.backend.link([step])))

    def run(self, bound: Sequence[Block], spans: list[Span] | None = None) -> None:
        """Given `spans`, wait for each step in turn, and append its time. Several threads may run a program at once."""
        self.has_run = True
        arena = self.workspace.take_arena(self.arena_count)
        if self.uses_device:
            with self.workspace.device_lock:
                self._run([arena, *bound], spans)
        else:
            self._run([arena, *bound], spans)
        failures = [message for flag, message in self.checks if arena.array[flag.start] > 0]
        self.workspace.arenas.append(arena)  # not after an exception: the device may still be using it
        if failures:
            raise LayerError(failures[0])

    def fused_into(self) -> dict[int, int]:
        """For each layer without a kernel of its own, the one whose step does its work. Needs `stepwise`."""
        working = {span.layer for span, _, _ in self.stepwise if not span.is_transfer and span.label != "copy"}
        origins = [origin for _, origin, _ in self.stepwise]
        return {layer: origin.layer for origin in origins for layer in origin.absorbed if layer not in working}

    def _run(self, blocks: Sequence[Block], spans: list[Span] | None) -> None:
        if spans is None:
            for runner in self.runners:
                runner(blocks)
            return
        for span, _, runner in self.stepwise:
            start = time.perf_counter()
            runner(blocks)
            spans.append(span._replace(start=start, seconds=time.perf_counter() - start))
