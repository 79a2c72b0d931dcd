"""The error and the time of a trial."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.plan.times import PassTimes
from caffe_lite.quantization.samples import Sample
from caffe_lite.quantization.trial import Answer, Trial

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 200
_TIMING_SECONDS = 0.15  # for each trial, if the fewest rounds take less


class Case(NamedTuple):
    sample: Sample
    exact: Answer


def error_of(trial: Trial, cases: Sequence[Case]) -> float:
    """The relative L2 distance from float32 over all the cases, of the blob for which it is the largest."""
    distances: defaultdict[int, float] = defaultdict(float)
    lengths: defaultdict[int, float] = defaultdict(float)
    for sample, exact in cases:
        for number, found in trial.run(sample, exact).judged.items():
            wanted = exact.judged[number]
            distances[number] += _squared(found - wanted) if found.shape == wanted.shape else math.inf
            lengths[number] += _squared(wanted)
    shares = [
        distance / lengths[number] if lengths[number] else math.inf
        for number, distance in distances.items()
        if distance
    ]
    return math.inf if any(map(math.isnan, shares)) else math.sqrt(max(shares, default=0))


def _squared(values: np.ndarray) -> float:
    return float(np.square(values, dtype=float).sum())


def pass_seconds(trials: Sequence[Trial], case: Case) -> list[float]:
    """They take turns, so that a busy machine slows them alike."""
    series: list[list[float]] = [[] for _ in trials]
    for _ in _rounds(len(trials)):
        for trial, own in zip(trials, series):
            trial.run(*case)  # which brings its weights back into the cache
            start = time.perf_counter()
            trial.run(*case)
            own.append(time.perf_counter() - start)
    return [_undisturbed(own) for own in series]


def layer_seconds(trials: Sequence[Trial], case: Case) -> list[dict[int, float]]:
    """By position."""
    series: list[defaultdict[int, list[float]]] = [defaultdict(list) for _ in trials]
    for _ in _rounds(len(trials)):
        for trial, own in zip(trials, series):
            for times in PassTimes(), PassTimes():
                trial.run(*case, times)
            for position, spans in times.by_layer().items():
                own[position].append(sum(span.seconds for span in spans))
    return [{position: _undisturbed(seconds) for position, seconds in own.items()} for own in series]


def _rounds(trials: int) -> Iterator[None]:
    yield  # the first also makes the plans
    end = time.perf_counter() + trials * _TIMING_SECONDS
    for done in range(1, _MOST_ROUNDS):
        if done >= _FEWEST_ROUNDS and time.perf_counter() > end:
            return
        yield


def _undisturbed(seconds: Sequence[float]) -> float:
    """The lower quartile: other work only ever adds time."""
    return sorted(seconds)[len(seconds) // 4]
