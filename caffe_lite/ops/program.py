"""A recorded pass: the steps of both backends in order, ready to be replayed."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from caffe_lite.errors import CaffeError
from caffe_lite.ops.arena import lifetimes, pack_offsets
from caffe_lite.ops.tensor import ARENA, Buffer
from caffe_lite.support.memory import Block, GrowingBlock

# Runs some steps. It is given the arena, then the blocks of the program's bound buffers.
Runner = Callable[[Sequence[Block]], None]
Shared = TypeVar("Shared")


class Backend(Protocol):
    def rewrite(self, steps: list["Step"]) -> list["Step"]:
        """A chance to merge its own among all the program's steps, before memory is laid out."""

    def prepare(self, steps: Sequence["Step"]) -> None:
        """Called once with all of its steps, before any is linked."""

    def link(self, steps: Sequence["Step"]) -> Runner:
        """Make consecutive steps runnable. They have finished when the runner returns."""


@dataclass(eq=False, slots=True)
class Step:
    """One kernel launch or one transfer."""

    backend: Backend
    label: str  # the algorithm, for profiles
    buffers: list[Buffer]  # all that it reads or writes
    launch: Any  # the backend's own record
    layer: int  # which layer of the net asked for it
    flops: float = 0
    joined: tuple[int, ...] = ()  # later layers whose steps were merged into this one


class Workspace:
    """Memory that all the programs of a net share, since only one of them runs at a time."""

    def __init__(self) -> None:
        self.arena = GrowingBlock()
        self._shared: dict[Any, Any] = {}

    def shared(self, key: Any, make: Callable[[], Shared]) -> Shared:
        """A backend's own reusable memory."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]


@dataclass
class Program:
    workspace: Workspace
    precision: str
    threads: int
    steps: list[Step] = field(default_factory=list)
    layer: int = 0  # the layer being recorded
    bound: int = 0
    faults: list[tuple[Buffer, Callable[[], CaffeError]]] = field(default_factory=list)
    joined: dict[int, int] = field(default_factory=dict)  # a layer -> the one whose step does its work too
    arena_count: int = 0
    runners: list[Runner] = field(default_factory=list)

    def bind(self, count: int) -> Buffer:
        """A host buffer that each run supplies, in the order of these calls."""
        self.bound += 1
        return Buffer("cpu", count, block=self.bound)

    def link(self, keep_steps: bool = False) -> None:
        """Lay out memory and make the steps runnable. A profiler keeps them, to run them one by one."""
        for backend in dict.fromkeys(step.backend for step in self.steps):
            self.steps = backend.rewrite(self.steps)
        self.joined = {layer: step.layer for step in self.steps for layer in step.joined if layer != step.layer}
        spans = lifetimes([step.buffers for step in self.steps], lambda b: b.side == "cpu" and b.block == ARENA)
        for flag, _ in self.faults:
            spans[flag][1] = len(self.steps)
        self.arena_count = pack_offsets(spans)
        for backend in dict.fromkeys(step.backend for step in self.steps):
            backend.prepare([step for step in self.steps if step.backend is backend])
        groups = itertools.groupby(self.steps, lambda step: step.backend)
        self.runners = [backend.link(list(steps)) for backend, steps in groups]
        if not keep_steps:
            self.steps = []  # they lead back here through their backend, and a cycle would delay freeing

    def run(self, bound: Sequence[Block]) -> None:
        blocks = [self.workspace.arena.at_least(self.arena_count), *bound]
        for runner in self.runners:
            runner(blocks)
        for flag, error in self.faults:
            if blocks[ARENA].array[flag.start] > 0:
                raise error()
