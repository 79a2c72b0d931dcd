"""Measures how far the values of each map reach, and fits encodings to that."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite import ops
from caffe_lite.core.encoding import Encoding
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convolve, Deconvolve, Product
from caffe_lite.ops.value import Map, Node, Recorder
from caffe_lite.plan.encodings import only_moves
from caffe_lite.plan.recording import Recording
from caffe_lite.quantization.samples import Sample
from caffe_lite.quantization.trial import Bench, Trial, Variant

Bottom = tuple[int, int]  # a layer's position, and the index among its bottoms

_ENOUGH_VALUES = 1000  # of a channel, for its own extremes to say anything about other inputs
_OWN_SHARE = 2 / 3  # of a channel's reach, as an exponent; the rest is the whole map's
_QUIETEST = 1 / 64  # of the map's reach: a channel that stayed below may only have been asleep
_DOUBT = 4  # the fewer values were seen, the farther others may reach


def multiplies(node: Node) -> bool:
    return isinstance(node.work, Convolve | Deconvolve | Product)


class _Range(NamedTuple):
    """For each channel."""

    lows: np.ndarray
    highs: np.ndarray
    sums: np.ndarray
    values: int

    def pooled(self) -> "_Range":
        lows, highs, sums, values = self
        return _Range(lows.min(keepdims=True), highs.max(keepdims=True), sums.sum(keepdims=True), values * len(sums))

    def merged(self, other: "_Range") -> "_Range":
        if len(self.lows) != len(other.lows):  # its axis 1 follows the input's size
            return self.pooled().merged(other.pooled())
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return _Range(lows, highs, self.sums + other.sums, self.values + other.values)

    def encoding(self) -> Encoding | None:
        """A channel's range lies between its own and the whole map's.

        Its own would give the finest steps, but other inputs would exceed it, and the weights that take over such
        unequal scales would be rounded coarsely. A map that was all zeros has none.
        """
        if not (self.lows.any() or self.highs.any()):
            return None
        headroom = 1 + _DOUBT / math.sqrt(self.values * len(self.lows))
        share = _OWN_SHARE if self.values >= _ENOUGH_VALUES else 0

        def reach(extremes: np.ndarray) -> np.ndarray:
            farthest = max(extremes.max(), 0)
            return headroom * np.maximum(extremes, _QUIETEST * farthest) ** share * farthest ** (1 - share)

        return Encoding.spanning(-reach(-self.lows), reach(self.highs), self.sums / self.values)


class Ranges:
    def __init__(self, bench: Bench) -> None:
        self._layers = bench.layers
        self._ranges: dict[Bottom, _Range] = {}
        self._trial = Trial(bench, self._measuring)
        self.multiplying: set[int] = set()  # the positions of the layers that multiply by weights

    def add(self, sample: Sample) -> None:
        self._trial.run(sample)

    def encodings(self) -> dict[str, tuple[Encoding | None, ...]]:
        """By the names of the layers that have a name of their own."""
        namesakes = Counter(layer.name for layer in self._layers)
        by_layer: dict[str, list[Encoding | None]] = {}
        for (position, index), measured in sorted(self._ranges.items()):
            name = self._layers[position].name
            if namesakes[name] == 1:
                own = by_layer.setdefault(name, [])
                own += [None] * (index - len(own)) + [measured.encoding()]
        return {name: tuple(own) for name, own in by_layer.items()}

    def _measuring(self, recording: Recording) -> Variant:
        self.multiplying.update(node.layer for node in recording.nodes if multiplies(node))
        wanted = _could_be_bytes(recording.nodes)
        readers: dict[Value, list[Bottom]] = {}
        for position, values in recording.reads.items():
            for index, value in enumerate(values):
                if value in wanted and len(value.shape) > 1 and value.count and value.constant is None:
                    readers.setdefault(value, []).append((position, index))
        recorder = Recorder(recording.options, CpuBackend)
        extras = [figure for value in readers for figure in recorder.run(_figures_of, value)]

        def take(arrays: list[np.ndarray]) -> None:
            for (value, bottoms), figures in zip(readers.items(), zip(*[iter(arrays)] * 3)):
                self._note(bottoms, np.array(figures, float), value.count // value.shape[1])

        return Variant(recording.replace(nodes=[*recording.nodes, *recorder.nodes]), extras, take)

    def _note(self, bottoms: Sequence[Bottom], figures: np.ndarray, values: int) -> None:
        if not np.isfinite(figures).all():
            raise self._layers[bottoms[0][0]].error("a sample leads to a NaN or an infinity in its bottom")
        depths, highs, means = figures
        found = _Range(-depths, highs, means * values, values)
        for bottom in bottoms:
            self._ranges[bottom] = self._ranges[bottom].merged(found) if bottom in self._ranges else found


def _figures_of(x: Value) -> list[Value]:
    others = [axis for axis in range(len(x.shape)) if axis != 1]
    return [ops.maximum(-x, others), ops.maximum(x, others), ops.mean(x, others)]


def _could_be_bytes(nodes: Sequence[Node]) -> set[Value]:
    """What weights multiply, what is moved on its way there, and the terms of sums that lead there: the residuals."""
    wanted: set[Value] = set()
    leads_there: set[Value] = set()
    for node in reversed(nodes):
        if multiplies(node) or (only_moves(node) and node.out in wanted):
            wanted.update(node.inputs)
            leads_there.update(node.inputs)
        elif node.out in leads_there:
            leads_there.update(node.inputs)
            terms = [value for value in node.inputs if value.constant is None and value.shape == node.out.shape]
            if isinstance(node.work, Map) and len(terms) > 1:
                wanted.update(terms)
    return wanted
