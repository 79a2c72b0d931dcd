"""From measurements of a stage to a side for each of its layers."""

import logging
import math
from collections.abc import Mapping, Sequence

from caffe_lite.acl.schedule.cut import HOST, Group, Value, cheapest
from caffe_lite.acl.schedule.trial import Runnable, Trial, race
from caffe_lite.layer import Placement
from caffe_lite.plan.graph import Segment

_CLEARLY = 0.96  # a rival must take less than this share of the time, so that noise alone never moves a layer
_WORTH_A_WORD = 0.1  # seconds a pass; measuring takes some dozens of them


def winner(seconds: Sequence[float]) -> int:
    """The first of the candidates, unless a later one clearly beats it."""
    best = 0
    for rival, time in enumerate(seconds):
        if time < _CLEARLY * seconds[best]:
            best = rival
    return best


def choose(trial: Trial) -> list[Placement]:
    """`trial.conditions.sides` says which layers the flags allow on the device."""
    segment, allowed = trial.stage.segment, trial.conditions.sides
    candidates = [("cpu",) * len(allowed), allowed]
    runnables, fusions = zip(*map(trial.prepare, candidates))
    if runnables[0].seconds() > _WORTH_A_WORD:
        logging.getLogger("caffe_lite").warning("caffe_lite: measuring where each layer runs fastest")
    totals = race(runnables)
    group_of = _fused_groups(segment, allowed, fusions)
    cpu, device = (_group_seconds(segment, group_of, runnable, total) for runnable, total in zip(runnables, totals))
    groups = [Group(a, b if side == "opencl" else math.inf) for a, b, side in zip(cpu, device, allowed)]
    on_device = cheapest(groups, _values(trial, group_of)) if any(g.device < g.cpu for g in groups) else set()
    mixed = _sides(segment, allowed, [group in on_device for group in group_of])
    if all(_differ(segment, mixed, candidate) for candidate in candidates):
        candidates.append(mixed)
        totals = race([*runnables, trial.prepare(mixed)[0]])
    times = [
        f"{1e3 * total:.2f} ms {where}"
        for total, where in zip(totals, ("on the CPU", "on OpenCL", "split between them"))
    ]
    return [Placement(side, f"measured: {', '.join(times)}") for side in candidates[winner(totals)]]


def _fused_groups(segment: Segment, allowed: Sequence[str], fusions: Sequence[Mapping[int, int]]) -> list[int]:
    """For each operation, the first of those that either side fuses with it."""
    start = segment.operations[0].position
    group_of = list(range(len(allowed)))
    for fused_into in fusions:
        for member, head in ((a - start, b - start) for a, b in fused_into.items()):
            if allowed[member] == allowed[head]:
                first, second = sorted((group_of[member], group_of[head]))
                group_of = [first if group == second else group for group in group_of]
    return group_of


def _group_seconds(segment: Segment, group_of: Sequence[int], runnable: Runnable, total: float) -> list[float]:
    """Each group's share of a whole pass. Steps that are timed one by one take longer than they do in a queue."""
    spans, seconds = runnable.steps(), [0.0] * len(group_of)
    scale = total / (sum(span.seconds for span in spans) or 1)
    for span in spans:
        if not span.is_transfer:
            seconds[group_of[span.layer - segment.operations[0].position]] += scale * span.seconds
    return seconds


def _makers(segment: Segment) -> dict[int, int]:
    return {value: index for index, operation in enumerate(segment.operations) for value in operation.writes}


def _values(trial: Trial, group_of: Sequence[int]) -> list[Value]:
    segment, values = trial.stage.segment, []
    makers, exported = _makers(segment), {segment.outputs[number] for number in trial.exports}
    for value, operations in enumerate(segment.readers):
        maker = group_of[makers[value]] if value in makers else HOST
        readers = {*(group_of[index] for index in operations), *[HOST] * (value in exported)} - {maker}
        if readers:
            values.append(Value(maker, sorted(readers), *trial.crossing(value)))
    return values


def _sides(segment: Segment, allowed: Sequence[str], on_device: Sequence[bool]) -> tuple[str, ...]:
    """An alias does no work, and is said to be where its value is."""
    makers, sides = _makers(segment), []
    for index, operation in enumerate(segment.operations):
        deciding = index if operation.writes else makers.get(operation.reads[0])
        sides.append(allowed[index] if deciding is not None and on_device[deciding] else "cpu")
    return tuple(sides)


def _differ(segment: Segment, these: Sequence[str], those: Sequence[str]) -> bool:
    return any(a != b and operation.writes for operation, a, b in zip(segment.operations, these, those))
