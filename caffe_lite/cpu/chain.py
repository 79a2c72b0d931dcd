"""Joins consecutive launches that hand on a passing map, where that pays, so that the map never exists whole.

This is what keeps a depthwise convolution with its pointwise neighbours, and a pooling with the convolution before it.
"""

import math
from collections.abc import Sequence
from typing import Any

from caffe_lite.cpu.loader import kernel
from caffe_lite.cpu.replay import ByRows, Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.program import Step
from caffe_lite.ops.tensor import Tensor
from caffe_lite.support.memory import LINE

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


def _row_count(launch: Launch) -> int:
    y: Tensor = launch.arguments["y"]
    return y.shape[3] * y.pitch


def _passes_map(writer: Step[Any], reader: Step[Any]) -> bool:
    """Whether the two can run by rows, and the one's map serves nothing but the other."""
    if not all(isinstance(step.launch, Launch) and step.launch.by_rows for step in (writer, reader)):
        return False
    between = writer.launch.arguments["y"]
    takes_rows = _by_rows(reader.launch).wraps or _ring_rows(reader.launch) == 1
    return between.buffer.is_passing and between == reader.launch.arguments["x"] and takes_rows


def _fits(launches: Sequence[Launch]) -> bool:
    """Whether the rings and the weights stay in the cache, or are at least far smaller than the maps they replace."""
    rings = sum(_row_count(writer) * _ring_rows(reader) for writer, reader in zip(launches, launches[1:]))
    weights = sum(_by_rows(launch).weight_count for launch in launches)
    largest = max(launch.arguments["y"].count for launch in launches[:-1])
    return weights <= _CACHE_SHARE * target().cache_floats and rings + weights <= max(
        _CACHE_SHARE * target().cache_floats, largest // _FAR_SMALLER
    )


def _strips(launches: Sequence[Launch], threads: int) -> int:
    """For each image: enough to balance the threads, if they repeat few of their neighbours' rows. Else 0."""
    overlap, repeated, work = 0, 0.0, 0.0
    for launch in reversed(launches):
        cost, rows = launch.items * launch.cost, _by_rows(launch)
        repeated, work = repeated + cost * overlap / launch.arguments["y"].shape[2], work + cost
        overlap = max(overlap * rows.stride + rows.extent - rows.stride, 0)
    batch, _, height, _ = launches[-1].arguments["y"].shape
    fewest = threads // math.gcd(batch, threads)
    options = range(fewest, min(max(_STRIPS_A_THREAD * threads // batch, fewest), height // 2) + 1, fewest)
    return max((strips for strips in options if (strips - 1) * repeated <= _MOST_REPEATED * work), default=0)


def _join(launches: Sequence[Launch], threads: int) -> Launch:
    stages, rings = [], [_ring_rows(reader) for reader in launches[1:]]
    for index, launch in enumerate(launches):
        arguments = launch.arguments | _by_rows(launch).arguments
        if index:
            arguments["x"] = 0
            if rings[index - 1] > 1:
                arguments["row_mask"] = rings[index - 1] - 1
        if index < len(rings):
            arguments["y"] = 0
        stages.append(launch._replace(arguments=arguments).words())

    words = _HEADER * len(stages) + sum(map(len, stages))
    table, start, free = [], _HEADER * len(stages), 2 * (words + len(stages))
    for launch, own, ring in zip(launches, stages, [*rings, 0]):
        names, (stride, pad, extent, *_), free = (
            launch.kernel.code.parameters,
            _by_rows(launch),
            -(-free // LINE) * LINE,
        )
        table += [launch.kernel.code.address, start, names.index("x"), names.index("y"), stride, pad, extent]
        table += [launch.arguments["y"].shape[2], 4 * free, ring - 1, 4 * _row_count(launch)]
        start, free = start + len(own), free + ring * _row_count(launch)

    batch = launches[-1].arguments["y"].shape[0]
    strips = _strips(launches, threads)
    arguments = {"stages": len(stages), "strips": strips, "words": words, "spare": 4 * free}
    arguments["table"] = table + [word for own in stages for word in own]
    cost = sum(launch.items * launch.cost for launch in launches) / (batch * strips)
    scratch = free + max(_by_rows(launch).scratch for launch in launches)
    return Launch(kernel("chain"), batch * strips, cost, arguments, scratch)


def join_steps(steps: list[Step[Any]], threads: int) -> list[Step[Any]]:
    if not any(buffer.is_passing for step in steps for buffer in step.buffers):
        return steps
    sizes = {
        index: writer.launch.arguments["y"].count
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
    gone = {step.launch.arguments["y"].buffer for step in chain[:-1]}
    layers = [layer for step in chain for layer in (step.origin.layer, *step.origin.absorbed)]
    return Step(
        chain[0].backend,
        " + ".join(step.label for step in chain),
        [buffer for step in chain for buffer in step.buffers if buffer not in gone],
        _join([step.launch for step in chain], threads),
        chain[0].origin._replace(absorbed=tuple(layers[1:])),
        sum(step.flops for step in chain),
    )
