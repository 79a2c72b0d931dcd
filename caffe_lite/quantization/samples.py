"""The samples that `quantize` is given. Each is looked at once, and only a few are kept."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from caffe_lite.errors import CaffeError

Sample = dict[int, np.ndarray]  # by blob number
Item = TypeVar("Item")

FEWEST_FOR_A_CHECK = 8
_CHECKED_SHARE = 4  # one in so many is set aside
_MOST_KEPT = 12  # of either kind


class Kept(NamedTuple):
    given: int  # how many
    fitted: list[Sample]
    unseen: list[Sample]  # which the scales were not fitted to


def evenly(items: list[Item], count: int) -> list[Item]:
    """At most so many, spread over the list."""
    return items if count >= len(items) else [items[index * len(items) // count] for index in range(count)]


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

    unseen, count, are_blank = _EvenFew(use), 0, True
    for count, sample in enumerate(samples, 1):
        are_blank = are_blank and all(map(_is_blank, sample.values()))
        (use if count % _CHECKED_SHARE else unseen.add)(sample)
    if not count:
        raise CaffeError("quantize needs samples of the net's inputs, and was given none")
    if are_blank:
        raise CaffeError("the samples are blank, so their scales would spoil any real input; give real ones")
    if count >= FEWEST_FOR_A_CHECK:
        return Kept(count, fitted.kept, unseen.kept)
    for sample in unseen.kept:
        use(sample)
    return Kept(count, fitted.kept, [])


def _is_blank(values: np.ndarray) -> bool:
    """Whether it has only zeros, or is a picture of one colour."""
    is_picture = values.ndim == 4 and values[0, 0].size > 1
    return not (np.ptp(values, axis=(2, 3)) if is_picture else values).any()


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
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    if not np.isfinite(array).all():
        raise CaffeError(f"{what} holds a NaN or an infinity")
    return array
