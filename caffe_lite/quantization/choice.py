"""Chooses the layers that run in int8: those that gain the most time for their error, until the tolerance is spent."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from caffe_lite.core.calibration import Calibration
from caffe_lite.quantization.measures import Case, error_of, layer_seconds, pass_seconds
from caffe_lite.quantization.samples import evenly
from caffe_lite.quantization.trial import Bench, Trial

_PASSES_ALONE = 400  # for the errors of all the layers, each alone
_SLOWER = 1.0, 1.3  # a layer that loses a little may still spare its neighbours from converting
_LEAST_GAIN = 0.02  # of its time, so that those layers have a rank too
_BISECTIONS = 6

Step = tuple[int, Sequence[int], Sequence[int]]  # a position, and the blobs through which its layer is entered and left


class Finding(NamedTuple):
    error: float  # of the net, with this layer alone in int8
    float_seconds: float
    int8_seconds: float  # among others in int8

    @property
    def gain(self) -> float:
        return self.float_seconds - self.int8_seconds

    @property
    def worth(self) -> float:
        return max(self.gain, _LEAST_GAIN * self.float_seconds) / (self.error**2 + 1e-12)


class Choice(NamedTuple):
    in_bytes: set[int]  # positions, with those of the layers that only pass bytes on
    findings: dict[int, Finding]
    slower: set[int]
    error: float
    float_seconds: float
    seconds: float


class Chooser:
    """Layers go by position. `forced` ones are in int8 anyway. `passive` ones have no weights, and go along."""

    def __init__(
        self, bench: Bench, calibration: Calibration, forced: Collection[int], passive: Collection[int]
    ) -> None:
        self._bench = bench
        self._calibration = calibration
        self._forced = set(forced)
        self._passive = set(passive)

    def _trial(self, chosen: Collection[int], chains: bool = True) -> Trial:
        """With the passive layers that lead to the chosen ones, or follow them."""
        in_bytes = {*chosen, *self._forced}
        links = list(enumerate(self._bench.executor.wiring.links))
        onwards = [(position, link.bottoms, link.tops) for position, link in links]
        backwards = [(position, link.tops, link.bottoms) for position, link in reversed(links)]
        companions = _reached(in_bytes, self._passive, onwards) | _reached(in_bytes, self._passive, backwards)
        return self._bench.trial(in_bytes | companions, self._calibration, chains)

    def choose(
        self, optional: set[int], fitted: list[Case], unseen: list[Case], tolerance: float, advance: Callable[[], None]
    ) -> Choice:
        # These two stay alive throughout, and with them the packed weights that all other trials share.
        in_floats, in_bytes = self._bench.trial(chains=False), self._trial(optional, chains=False)
        floats, ints = layer_seconds([in_floats, in_bytes], fitted[0])
        timed = in_bytes.granted & floats.keys() & ints.keys()
        findings = {}
        few = evenly(unseen + fitted, max(_PASSES_ALONE // max(len(optional), 1), 2))
        for position in sorted(optional | self._forced):
            if position in timed:
                error = error_of(self._bench.trial([position], self._calibration), few)
                findings[position] = Finding(error, floats[position], ints[position])
            advance()
        return self._best(optional & findings.keys(), findings, fitted, unseen, tolerance)

    def _best(
        self, able: set[int], findings: dict[int, Finding], fitted: list[Case], unseen: list[Case], tolerance: float
    ) -> Choice:
        slower = self._slower(able, findings, fitted[0])
        accurate = {position: findings[position] for position in able - slower if findings[position].error <= tolerance}

        def error(chosen: set[int]) -> float:
            trial = self._trial(chosen)
            return max(error_of(trial, fitted), error_of(trial, unseen))

        chosen = _within(tolerance, accurate, error)
        final = self._trial(chosen)
        float_seconds, seconds = pass_seconds([self._bench.trial(), final], fitted[0])
        if (not chosen or seconds >= float_seconds) and not self._forced:
            return Choice(set(), findings, slower | chosen, 0, float_seconds, float_seconds)
        final_error = error_of(final, unseen or fitted)
        return Choice(final.granted, findings, slower, final_error, float_seconds, seconds)

    def _slower(self, able: set[int], findings: dict[int, Finding], case: Case) -> set[int]:
        """Those without which the whole net is the fastest."""
        sets = {
            frozenset(p for p in able if findings[p].int8_seconds > ratio * findings[p].float_seconds)
            for ratio in (*_SLOWER, math.inf)
        }
        ordered = sorted(sets, key=len)
        if len(ordered) == 1:
            return set()
        seconds = pass_seconds([self._trial(able - left_out) for left_out in ordered], case)
        return set(ordered[seconds.index(min(seconds))])


def _reached(starts: set[int], passive: set[int], steps: Iterable[Step]) -> set[int]:
    """The layers that these lead to through passive ones alone."""
    reached: set[int] = set()
    blobs: set[int] = set()
    for position, entries, exits in steps:
        if position in starts or (position in passive and not blobs.isdisjoint(entries)):
            reached.add(position)
            blobs.update(exits)
        else:
            blobs.difference_update(exits)
    return reached


def _within(tolerance: float, findings: dict[int, Finding], error: Callable[[set[int]], float]) -> set[int]:
    """Errors add up roughly as their squares do. So this bisects a budget for those, and measures each choice."""
    if error(set(findings)) <= tolerance:
        return set(findings)
    best: set[int] = set()
    low, high = 0.0, min(math.hypot(*(finding.error for finding in findings.values())), 2 * tolerance)
    for _ in range(_BISECTIONS):
        budget = (low + high) / 2
        chosen = _affordable(findings, budget)
        if chosen == best or error(chosen) <= tolerance:
            best, low = chosen, budget
        else:
            high = budget
    return best


def _affordable(findings: dict[int, Finding], budget: float) -> set[int]:
    chosen, spent = set(), 0.0
    for position, finding in sorted(findings.items(), key=lambda entry: -entry[1].worth):
        if math.hypot(spent, finding.error) <= budget:
            chosen.add(position)
            spent = math.hypot(spent, finding.error)
    return chosen
