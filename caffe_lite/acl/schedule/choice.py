"""From measurements of a stage to a side for each of its layers."""

import logging
import math
from collections.abc import Mapping, Sequence

from caffe_lite.acl.schedule.cut import HOST, Crossing, Group, cheapest
from caffe_lite.acl.schedule.trial import Runnable, Sides, Trial, race
from caffe_lite.layer import Placement
from caffe_lite.ops import Value
from caffe_lite.ops.value import Node

_CLEARLY = 0.96  # a rival must take less than this share of the time, so that noise alone never moves a layer
_WORTH_A_WORD = 0.1  # seconds a pass; measuring takes some dozens of them


def winner(seconds: Sequence[float]) -> int:
    """The first of the candidates, unless a later one clearly beats it."""
    best = 0
    for rival, time in enumerate(seconds):
        if time < _CLEARLY * seconds[best]:
            best = rival
    return best


def choose(trial: Trial, allowed: Sides) -> list[Placement]:
    """`allowed` says which layers the flags let onto the device."""
    candidates = [dict.fromkeys(allowed, "cpu"), allowed]
    runnables = [trial.prepare(sides) for sides in candidates]
    if runnables[0].seconds() > _WORTH_A_WORD:
        logging.getLogger("caffe_lite").warning("caffe_lite: measuring where each layer runs fastest")
    totals = race(runnables)
    group_of = _fused_groups(allowed, [runnable.program.fused_into() for runnable in runnables])
    cpu, device = (_group_seconds(group_of, runnable, total) for runnable, total in zip(runnables, totals))
    groups = [Group(a, b if side == "opencl" else math.inf) for a, b, side in zip(cpu, device, allowed.values())]
    on_device = cheapest(groups, _crossings(trial, group_of)) if any(g.device < g.cpu for g in groups) else set()
    mixed = _sides(trial, allowed, {position for position, group in group_of.items() if group in on_device})
    working = {node.layer for node in trial.recording.nodes if node.side}
    if all(any(mixed[position] != sides[position] for position in working) for sides in candidates):
        candidates.append(mixed)
        totals = race([*runnables, trial.prepare(mixed)])
    times = [
        f"{1e3 * total:.2f} ms {where}"
        for total, where in zip(totals, ("on the CPU", "on OpenCL", "split between them"))
    ]
    reason = f"measured: the whole stretch of {len(allowed)} layer(s) takes {', '.join(times)}"
    return [Placement(side, reason) for side in candidates[winner(totals)].values()]


def _fused_groups(allowed: Sides, fusions: Sequence[Mapping[int, int]]) -> dict[int, int]:
    """For each position, the index in the stage of the first layer that either side fuses with it."""
    group_of = {position: index for index, position in enumerate(allowed)}
    for fused_into in fusions:
        for member, head in fused_into.items():
            if allowed[member] == allowed[head]:
                first, second = sorted((group_of[member], group_of[head]))
                group_of = {position: first if group == second else group for position, group in group_of.items()}
    return group_of


def _group_seconds(group_of: Mapping[int, int], runnable: Runnable, total: float) -> list[float]:
    """Each group's share of a whole pass. Steps that are timed one by one take longer than they do in a queue."""
    spans = runnable.steps()
    scale = total / (sum(span.seconds for span in spans) or 1)
    seconds = [0.0] * len(group_of)
    for span in spans:
        if not span.is_transfer and span.layer in group_of:
            seconds[group_of[span.layer]] += scale * span.seconds
    return seconds


def _makers(nodes: Sequence[Node]) -> dict[Value, int]:
    """The position of the layer on whose side each value lies. The inputs have none."""
    makers: dict[Value, int] = {}
    for node in nodes:
        if node.side:
            makers[node.out] = node.layer
        elif node.inputs[0] in makers:
            makers[node.out] = makers[node.inputs[0]]
    return makers


def _crossings(trial: Trial, group_of: Mapping[int, int]) -> list[Crossing]:
    makers = _makers(trial.recording.nodes)
    readers: dict[Value, set[int]] = {value: {HOST} for value in trial.outputs}
    for node in trial.recording.nodes:
        for value in node.inputs if node.side else ():
            readers.setdefault(value, set()).add(group_of[node.layer])
    crossings = []
    for value, groups in readers.items():
        maker = group_of[makers[value]] if value in makers else HOST
        if value.constant is None and groups != {maker}:
            crossings.append(Crossing(maker, sorted(groups - {maker}), *trial.crossing(value)))
    return crossings


def _sides(trial: Trial, allowed: Sides, on_device: set[int]) -> Sides:
    """A layer that does no work is said to be where its bottom is."""
    recording = trial.recording
    makers = _makers(recording.nodes)
    working = {node.layer for node in recording.nodes if node.side}
    sides = {}
    for position, side in allowed.items():
        is_idle = position not in working and recording.reads[position]
        deciding = makers.get(recording.reads[position][0]) if is_idle else position
        sides[position] = side if deciding in on_device else "cpu"
    return sides
