"""Which of the net's classes each name in the labelled data stands for."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

from caffe_lite.errors import CaffeError, CaffeWarning, some_of
from caffe_lite.tools.evaluation.exam import Classed

_NAMES_SHOWN = 5


def numbers_for(
    names: Sequence[str], task: Classed, place: str, may_leave_out: bool = False, ids: Sequence[int] = ()
) -> dict[str, int]:
    """By the net's labels; or as the numbers that they spell; or else in order, if there is one for each class.

    The data's own `ids` for the names are the last resort.
    """
    classes = [number for number in range(task.classes) if number != task.background]
    known = _by_spelling(task.names)
    named = {name: known[_plain(name)] for name in names if _plain(name) in known}
    if len(named) == len(names):
        return named
    if all(name.isdecimal() for name in names):
        numbers = sorted(map(int, names))
        shift = 1 if numbers == [number + 1 for number in classes] else 0
        if all(number - shift in classes for number in numbers):
            return {name: int(name) - shift for name in names}
    in_order = dict(zip(names, classes))
    if len(names) == len(classes) and named.items() <= in_order.items():
        if len(names) > 1:
            shown = some_of(names, _NAMES_SHOWN)
            _warn(f"{place}: the classes are taken to be in the net's order, as {shown}; labels would settle it")
        return in_order
    if ids and not task.names and set(ids) <= set(classes):
        _warn(f"{place}: the ids of the categories are taken for the net's classes; labels would settle it")
        return dict(zip(names, ids))
    strange = some_of([name for name in names if name not in named], _NAMES_SHOWN)
    if named and may_leave_out:
        _warn(f"{place}: the net has no class for {strange}, so they are left out")
        return named
    if task.names:
        raise CaffeError(f"{place}: the net's labels have no {strange}")
    raise CaffeError(
        f"{place} has {len(names)} classes, such as {strange}, and the net has {len(classes)}: "
        "give the net's --labels, so that their names can be matched"
    )


def _by_spelling(labels: Mapping[int, str]) -> dict[str, int]:
    """A label such as "tench, Tinca tinca" is known by each of its names too, unless another class has that name."""
    pairs = {(_plain(name), number) for number, label in labels.items() for name in label.split(",")}
    owners = Counter(name for name, _ in pairs)
    parts = {name: number for name, number in pairs if owners[name] == 1}
    return parts | {_plain(label): number for number, label in labels.items()}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name).casefold())


def _warn(message: str) -> None:
    warnings.warn(message, CaffeWarning, stacklevel=2)
