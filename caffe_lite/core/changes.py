"""One counter that moves whenever something that a recorded pass depends on may have changed.

A net compares it before each pass, and looks at its flags and parameters again only if it has moved.
"""

import itertools

_ticks = itertools.count(1)
current = 0


def note() -> None:
    global current
    current = next(_ticks)
