"""The samples that `quantize` is given. Each is looked at once, and only a few are kept."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError

Sample = dict[int, np.ndarray]  # by blob number

FEWEST_FOR_A_CHECK = 8
_CHECKED_SHARE = 4  # one in so many is set aside
_MOST_KEPT = 12  # of either kind


class Kept(NamedTuple):
    given: int  # how many
    fitted: list[Sample]
    unseen: list[Sample]  # which the scales were not fitted to


class _EvenFew:
    """Keeps a few of a stream, evenly spread over it, and hands on the others."""

    def __init__(self, hand_on: Callable[[Sample], object]) -> None:
        self.kept: list[Sample] = []
        self._hand_on = hand_on
        self._seen = 0
        self._step = 1

    def add(self, sample: Sample) -> None:
        if self._seen % self._step:
            self._hand_on(sample)
        else:
            self.kept.append(sample)
        self._seen += 1
        if len(self.kept) > _MOST_KEPT:
            for dropped in self.kept[1::2]:
                self._hand_on(dropped)
            self.kept = self.kept[::2]
            self._step *= 2


def fit_and_keep(samples: Iterable[Sample], fit: Callable[[Sample], None]) -> Kept:
    fitted = _EvenFew(lambda sample: None)

    def use(sample: Sample) -> None:
        fit(sample)
        fitted.add(sample)

    unseen, count = _EvenFew(use), 0
    for count, sample in enumerate(samples, 1):
        (use if count % _CHECKED_SHARE else unseen.add)(sample)
    if not count:
        raise CaffeError("quantize needs samples of the net's inputs, and was given none")
    if count >= FEWEST_FOR_A_CHECK:
        return Kept(count, fitted.kept, unseen.kept)
    for sample in unseen.kept:
        use(sample)
    return Kept(count, fitted.kept, [])


def checked(samples: Iterable[Any], inputs: Mapping[str, int]) -> Iterable[Sample]:
    """Copies in float32, since a generator may fill the same array again."""
    if isinstance(samples, Mapping | str):
        raise CaffeError(f"expected several samples, each a dict of inputs; found one {type(samples).__name__}")
    for index, sample in enumerate(samples):
        if not isinstance(sample, Mapping) or sample.keys() != inputs.keys():
            found = list(sample) if isinstance(sample, Mapping) else type(sample).__name__
            raise CaffeError(f"sample {index} must be a dict with the inputs {list(inputs)}; found {found}")
        yield {number: _numbers(sample[name], f'input "{name}" of sample {index}') for name, number in inputs.items()}


def _numbers(values: Any, what: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not array.size:
        raise CaffeError(f"{what} must be an array of numbers; found {array.size} values of {array.dtype}")
    if not np.isfinite(array).all():
        raise CaffeError(f"{what} holds a NaN or an infinity")
    return array.astype(np.float32)
