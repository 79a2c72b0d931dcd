"""One count for the whole process, which tells what came after what."""

import itertools

from caffe_lite.support.interrupts import Change, attributes

_moments = itertools.count(1)
now = _moments.__next__


class Edits:
    """When a net's settings and weights were last touched. Until they are again, a pass need not compare them."""

    latest = 0
    latest_load = 0  # of weights that were loaded or shared
    are_all_noted = False  # not if a user may hold a layer, and edit its lists, arrays or messages in place


def noting(edits: Edits | None, kind: str = "latest") -> Change:
    """The moment is drawn only as the change is made. What no pass has seen yet has no `edits`."""
    return attributes([edits] if edits else [], kind, _moments)
