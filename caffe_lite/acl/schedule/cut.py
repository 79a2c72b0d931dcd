"""The cheapest way to split a graph between two sides, found as a minimum cut."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

HOST = -1  # stands for the group that supplies the inputs and takes the outputs; it is on the CPU
_DEVICE = -2

_Capacities = defaultdict[Hashable, defaultdict[Hashable, float]]


class Group(NamedTuple):
    """What some fused layers cost on each side. A group that may not run on the device costs infinity there."""

    cpu: float
    device: float


class Crossing(NamedTuple):
    """A result that crosses once, however many groups read it on the other side."""

    maker: int
    readers: Sequence[int]
    upload: float
    download: float


def cheapest(groups: Sequence[Group], values: Sequence[Crossing]) -> set[int]:
    """The groups to run on the device. Ties go to the CPU."""
    room: _Capacities = defaultdict(lambda: defaultdict(float))
    for number, group in enumerate(groups):  # an edge is paid for if it leads from the device's side to the host's
        room[_DEVICE][number] = max(group.cpu - group.device, 0)
        room[number][HOST] = max(group.device - group.cpu, 0)
    for number, value in enumerate(values):
        up, down = ("up", number), ("down", number)
        room[up][value.maker], room[value.maker][down] = value.upload, value.download
        for reader in value.readers:
            room[reader][up] = room[down][reader] = math.inf
    while HOST in (came_from := _reachable(room)):
        path: list[tuple[Hashable, Hashable]] = [(came_from[HOST], HOST)]
        while (node := path[-1][0]) != _DEVICE:
            path.append((came_from[node], node))
        flow = min(room[start][end] for start, end in path)
        for start, end in path:
            room[start][end] -= flow
            room[end][start] += flow
    return {number for number in range(len(groups)) if number in came_from}


def _reachable(room: _Capacities) -> dict[Hashable, Hashable]:
    """Breadth first from the device, as in Edmonds and Karp's method: each node with the one before it."""
    came_from: dict[Hashable, Hashable] = {_DEVICE: _DEVICE}
    queue: deque[Hashable] = deque([_DEVICE])
    while queue and HOST not in came_from:
        node = queue.popleft()
        for neighbour, left in room[node].items():
            if left > 0 and neighbour not in came_from:
                came_from[neighbour] = node
                queue.append(neighbour)
    return came_from
