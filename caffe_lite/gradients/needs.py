"""Which layers a backward pass visits and which of their bottoms get a diff, as Caffe decides it."""

from collections.abc import Sequence

from caffe_lite.assembly.wiring import Link
from caffe_lite.layer import Layer

# The bottom that `force_backward` leaves alone, since it holds labels or markers. For other losses it is the second.
_UNFORCED = {"EuclideanLoss": None, "SmoothL1Loss": None, "ContrastiveLoss": 2, "LSTM": 1, "RNN": 1}
_STATISTICS = {"BatchNorm": 3}  # so many of the first parameters are measured, not learned


def learned_parameters(layer: Layer, forced: bool) -> list[int]:
    """The parameters for which Caffe computes a gradient."""
    specs, count = layer.layer_param.param, len(layer.blobs)
    measured = count if count == _STATISTICS.get(layer.type) else 0
    return [i for i in range(measured, count) if forced or i >= len(specs) or specs[i].lr_mult != 0]


def backward_needs(links: Sequence[Link], forced: bool) -> dict[int, list[bool]]:
    """For the position of each layer that is visited, its `propagate_down`."""
    visited, wanted = _above_learned_parameters(links)
    under_loss: set[int] = set()
    skipped: set[int] = set()
    for position in reversed(range(len(links))):
        layer, bottoms, tops = links[position]
        contributes = any(layer.layer_param.loss_weight or [layer.is_loss]) or not under_loss.isdisjoint(tops)
        if contributes:
            under_loss.update(bottoms)
        if not contributes or (visited[position] and skipped.issuperset(tops)):
            visited[position], wanted[position] = False, [False] * len(bottoms)
        skipped.update(blob for blob, flag in zip(bottoms, wanted[position]) if not flag)
    if not forced:
        return {position: flags for position, flags in enumerate(wanted) if visited[position]}
    unforced = [_UNFORCED.get(node.layer.type, 1 if node.layer.is_loss else None) for node in links]
    return {p: [flag or index != unforced[p] for index, flag in enumerate(flags)] for p, flags in enumerate(wanted)}


def _above_learned_parameters(links: Sequence[Link]) -> tuple[list[bool], list[list[bool]]]:
    dependent: set[int] = set()
    visited, wanted = [], []
    for layer, bottoms, tops in links:
        flags, stated = [blob in dependent for blob in bottoms], list(layer.layer_param.propagate_down)
        if len(stated) not in (0, len(bottoms)):
            raise layer.error(f"expected one propagate_down for each of {len(bottoms)} bottoms, found {len(stated)}")
        visited.append(any(flags) or bool(learned_parameters(layer, forced=False)))
        wanted.append(stated or flags)
        if visited[-1]:
            dependent.update(tops)
    return visited, wanted
