"""Lets buffers that are never needed at the same time share memory."""

import bisect
import heapq
from collections.abc import Callable, Sequence

from caffe_lite.backend.tensor import Buffer
from caffe_lite.support.memory import LINE

Spans = dict[Buffer, list[int]]  # the first and the last step that use each buffer, in order of first use

_GRAIN = 2 * LINE  # floats


def lifetimes(uses: Sequence[Sequence[Buffer]], wanted: Callable[[Buffer], bool]) -> Spans:
    spans: Spans = {}
    for index, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer in spans:
                spans[buffer][1] = index
            elif wanted(buffer):
                spans[buffer] = [index, index]
    return spans


def pack_offsets(spans: Spans) -> int:
    """Start each buffer in the lowest gap that holds it, which keeps the cache warm. Return the total size."""
    gaps = [(0, 1 << 62)]  # start and end, in order
    in_use: list[tuple[int, int, int]] = []  # a heap of last step, start and end
    total = 0
    for buffer, (first, last) in spans.items():
        while in_use and in_use[0][0] < first:
            _free(gaps, *heapq.heappop(in_use)[1:])
        size = (buffer.nbytes // (4 * _GRAIN) + 1) * _GRAIN
        index = 0
        while gaps[index][1] - gaps[index][0] < size:
            index += 1
        start, end = gaps[index]
        gaps[index : index + 1] = [(start + size, end)] if start + size < end else []
        heapq.heappush(in_use, (last, start, start + size))
        buffer.start, total = start, max(total, start + size)
    return total


def _free(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    index = bisect.bisect(gaps, (start, end))
    if gaps[index][0] == end:
        end = gaps.pop(index)[1]
    if index and gaps[index - 1][1] == start:
        index -= 1
        start = gaps.pop(index)[0]
    gaps.insert(index, (start, end))
