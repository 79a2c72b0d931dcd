"""The names of a net's classes: those that were given, or else the card's."""

import functools
import os
from collections.abc import Mapping
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.tools.cards import Card
from caffe_lite.tools.labels import Labels, by_class, in_order, read_labels


class LabelFlags(NamedTuple):
    path: str | None
    encoding: str | None


GivenLabels = Mapping[int, str] | LabelFlags | None


def names_for(card: Card, given: GivenLabels, classes: int, background: int | None) -> Labels:
    if isinstance(given, Mapping):
        return by_class(given, classes, background)
    if not isinstance(given, LabelFlags | None):
        raise TypeError(f"expected labels by class number, as read_labels gives them; found {type(given).__name__}")
    path, encoding = given or (None, None)
    if path is not None:
        return read_labels(path, classes, background, encoding=encoding)
    if card.labels is None:
        return {}
    if isinstance(card.labels, str):
        status = os.stat(card.labels)
        version = status.st_mtime_ns, status.st_size
        return dict(_read_once(card.labels, version, classes, background, encoding or card.encoding))
    try:
        return {number: name for number, name in in_order(list(card.labels), classes, background).items() if name}
    except CaffeError as error:
        raise CaffeError(f'the card\'s "labels": {error}') from None


@functools.lru_cache(maxsize=16)  # a long list takes longer to read than a small net does to run
def _read_once(path: str, version: object, classes: int, background: int | None, encoding: str | None) -> Labels:
    return read_labels(path, classes, background, encoding=encoding)
