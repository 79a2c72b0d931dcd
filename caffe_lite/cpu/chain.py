"""Joins consecutive launches that hand on a passing map, where that pays, so that the map never exists whole.

This is what keeps a depthwise convolution with its pointwise neighbours, and a pooling with the convolution before it.
"""

import math
from collections.abc import Sequence
from typing import Any

from caffe_lite.backend.program import Step
from caffe_lite.backend.tensor import Tensor
from caffe_lite.cpu.loader import kernel
from caffe_lite.cpu.replay import ByRows, Launch
from caffe_lite.cpu.target import target
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div, round_up

_HEADER = 11  # words for each stage; kernels/chain.py names them
_CACHE_SHARE = 0.5  # of level 2, for rings and weights; the rest is for the rows that come in and go out
_MOST_REPEATED = 0.03  # of a chain's work, which strips may repeat at their borders in order to balance the threads
_FAR_SMALLER = 6  # rings that outgrow the cache gain no speed, but are kept if they save this many times their memory
_STRIPS_A_THREAD = 8  # so that a thread that falls behind can be relieved


def _by_rows(launch: Launch) -> ByRows:
    assert launch.by_rows is not None
    return launch.by_rows


def _ring_rows(reader: Launch) -> int:
    return 1 << (_by_rows(reader).extent - 1).bit_length()


def _result(launch: Launch) -> Tensor:
    y: Tensor = launch.arguments["y"]
    return y


def _row_bytes(launch: Launch) -> int:
    y = _result(launch)
    return y.shape[3] * y.pitch * y.value_bytes


def _ring_floats(writer: Launch, rows: int) -> int:
    return ceil_div(rows * _row_bytes(writer), 4)


def _passes_map(writer: Step[Any], reader: Step[Any]) -> bool:
    """Whether the two can run by rows, and the one's map serves nothing but the other."""
    if not all(isinstance(step.launch, Launch) and step.launch.by_rows for step in (writer, reader)):
        return False
    between = _result(writer.launch)
    takes_rows = _by_rows(reader.launch).wraps or _ring_rows(reader.launch) == 1
    return between.buffer.is_passing and between == reader.launch.arguments["x"] and takes_rows


def _fits(launches: Sequence[Launch]) -> bool:
    """Whether the rings and the weights stay in the cache, or are at least far smaller than the maps they replace."""
    rings = sum(_ring_floats(writer, _ring_rows(reader)) for writer, reader in zip(launches, launches[1:]))
    weights = sum(_by_rows(launch).weight_count for launch in launches)
    largest = max(_result(launch).buffer.nbytes // 4 for launch in launches[:-1])
    room = _CACHE_SHARE * target().cache_floats
    return weights <= room and rings + weights <= max(room, largest // _FAR_SMALLER)


def _strips(launches: Sequence[Launch], threads: int) -> int:
    """For each image: enough to balance the threads, if they repeat few of their neighbours' rows. Else 0."""
    overlap = 0  # rows of a stage's result that two strips both make
    repeated = work = 0.0
    for launch in reversed(launches):
        cost, rows = launch.items * launch.cost, _by_rows(launch)
        repeated += cost * overlap / _result(launch).shape[2]
        work += cost
        overlap = max(overlap * rows.stride + rows.extent - rows.stride, 0)
    batch, _, height, _ = _result(launches[-1]).shape
    fewest = threads // math.gcd(batch, threads)
    most = min(max(_STRIPS_A_THREAD * threads // batch, fewest), height // 2)
    balanced = range(fewest, most + 1, fewest)
    return max((strips for strips in balanced if (strips - 1) * repeated <= _MOST_REPEATED * work), default=0)


def _stage_words(launch: Launch, ring_before: int, ring_after: int) -> list[Any]:
    """Its arguments for one row at a time. The rings have so many rows, or 0 at the chain's ends."""
    arguments = launch.arguments | _by_rows(launch).arguments
    if ring_before:
        arguments["x"] = 0
    if ring_before > 1:
        arguments["row_mask"] = ring_before - 1
    if ring_after:
        arguments["y"] = 0
    return launch._replace(arguments=arguments).words()


def _join(launches: Sequence[Launch], threads: int) -> Launch:
    rings = [_ring_rows(reader) for reader in launches[1:]]
    stages = list(map(_stage_words, launches, [0, *rings], [*rings, 0]))
    start = _HEADER * len(stages)  # of the next stage's arguments
    words = start + sum(map(len, stages))
    free = 2 * (words + len(stages))  # floats of scratch: after the table and each stage's next row come the rings
    table = []
    for launch, own, ring in zip(launches, stages, [*rings, 0]):
        code, rows = launch.kernel.code, _by_rows(launch)
        free = round_up(free, LINE)
        table += [code.address, start, code.parameters.index("x"), code.parameters.index("y")]
        table += [rows.stride, rows.pad, rows.extent, _result(launch).shape[2]]
        table += [4 * free, ring - 1, _row_bytes(launch)]
        start += len(own)
        free += _ring_floats(launch, ring)

    strips = _strips(launches, threads)
    items = _result(launches[-1]).shape[0] * strips
    table += [word for own in stages for word in own]
    arguments = {"table": table, "stages": len(stages), "strips": strips, "words": words, "spare": 4 * free}
    cost = sum(launch.items * launch.cost for launch in launches) / items
    scratch = free + max(_by_rows(launch).scratch for launch in launches)
    return Launch(kernel("chain"), items, cost, arguments, scratch)


def join_steps(steps: list[Step[Any]], threads: int) -> list[Step[Any]]:
    if not any(buffer.is_passing for step in steps for buffer in step.buffers):
        return steps
    sizes = {
        index: _result(writer.launch).count
        for index, (writer, reader) in enumerate(zip(steps, steps[1:]))
        if _passes_map(writer, reader)
    }
    # By the indices of its first and its last step. The largest maps get the first chance to vanish.
    ending, starting = list(range(len(steps))), list(range(len(steps)))
    for index in sorted(sizes, key=lambda index: -sizes[index]):
        first, last = starting[index], ending[index + 1]
        launches = [step.launch for step in steps[first : last + 1]]
        if _fits(launches) and _strips(launches, threads):
            ending[first], starting[last] = last, first
    joined, first = [], 0
    while first < len(steps):
        chain = steps[first : ending[first] + 1]
        joined.append(_as_one(chain, threads) if len(chain) > 1 else chain[0])
        first += len(chain)
    return joined


def _as_one(chain: Sequence[Step[Launch]], threads: int) -> Step[Launch]:
    gone = {_result(step.launch).buffer for step in chain[:-1]}
    layers = [layer for step in chain for layer in (step.origin.layer, *step.origin.absorbed)]
    return Step(
        chain[0].backend,
        " + ".join(step.label for step in chain),
        [buffer for step in chain for buffer in step.buffers if buffer not in gone],
        _join([step.launch for step in chain], threads),
        chain[0].origin._replace(absorbed=tuple(layers[1:])),
        sum(step.flops for step in chain),
    )
