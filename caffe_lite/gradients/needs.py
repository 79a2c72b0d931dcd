"""Which layers a backward pass visits and which of their bottoms get a diff, as Caffe decides it."""

from collections.abc import Sequence

from caffe_lite.assembly.wiring import Link
from caffe_lite.layer import Layer


def learned_parameters(layer: Layer, forced: bool) -> list[int]:
    """The parameters for which Caffe computes a gradient."""
    specs = layer.layer_param.param
    candidates = range(len(layer.blobs)) if layer.learns_blobs() else ()
    return [index for index in candidates if forced or index >= len(specs) or specs[index].lr_mult != 0]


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
    return {
        position: [flag or link.layer.AllowForceBackward(index) for index, flag in enumerate(flags)]
        for position, (link, flags) in enumerate(zip(links, wanted))
    }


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
