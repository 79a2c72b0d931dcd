"""Work that Ctrl-C cannot cut in two.

Python runs a signal's handler, and raises what it raises, only between two bytecodes of the main thread.
"""

import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, TypeVar

Result = TypeVar("Result")

# An assignment that has been prepared, and is made by `publish`. Its target must not define it in Python.
Change = Iterator[object]

_exhaust = deque[object](maxlen=0).extend


def attribute(owner: object, name: str, value: object) -> Change:
    return map(setattr, [owner], [name], [value])


def attributes(owners: Iterable[object], name: str, values: Iterable[object]) -> Change:
    """Both iterables must be built-in ones, such as lists, and not generators."""
    return map(setattr, owners, repeat(name), values)


def item(container: Any, key: object, value: object) -> Change:
    """`container[key] = value`, which also copies into an array."""
    return map(operator.setitem, [container], [key], [value])


def contents(dictionary: Any, new: dict[Any, Any]) -> list[Change]:
    kind = type(dictionary)
    return [map(kind.clear, [dictionary]), map(kind.update, [dictionary], [new])]


def publish(changes: Iterable[Change]) -> None:
    """Make a list of changes within one bytecode, so that an interrupt finds all of them made or none."""
    _exhaust(chain.from_iterable(changes))


def uninterrupted(work: Callable[..., Result], *arguments: Any) -> Result:
    """Run `work` on a thread of its own. An interrupt ends the wait, and leaves the work to finish.

    This is for other people's code that cannot be tried again once it was cut short, such as Numba's import.
    """
    results: list[Result] = []
    errors: list[BaseException] = []
    running = threading.Lock()

    def run() -> None:
        try:
            results.append(work(*arguments))
        except BaseException as error:
            errors.append(error)
        finally:
            running.release()

    running.acquire()
    try:
        threading.Thread(target=run, name="caffe_lite loader", daemon=False).start()
    except RuntimeError:  # no more threads can be had
        return work(*arguments)
    running.acquire()
    if errors:
        raise errors.pop()
    return results[0]
