"""Cuts an axis of an image into overlapping tiles, and joins their results without a seam."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.tools.answers.geometry import Axis

_FADE = 32  # pixels over which one tile gives way to the next, which hides seams if the net sees each whole


class Stretch(NamedTuple):
    sources: np.ndarray  # the image's pixel for each of the net's; beyond the image, that at its edge
    results: np.ndarray  # the net's pixel for each of those that the tile gives to the picture
    start: int  # of those, in the picture
    fade: int  # how many of them the tile before has given too


def cut(axis: Axis, reach: int, length: int, extra: int, most: int) -> list[Stretch]:
    """Tiles of about `most` pixels for an image of `length`, which the net needs to have `extra` pixels longer.

    Each starts at a multiple of the period, and keeps only the pixels that cannot see its cut ends. So if none sees
    beyond `reach`, they give what the whole image would.
    """
    padded = length + 2 * axis.border + extra
    if axis.is_free:
        margin = reach + axis.period + axis.border
        overlap = 2 * margin + _FADE
        advance = axis.period * math.ceil(max(most - overlap, overlap) / axis.period)
        size = advance + overlap + (axis.size - advance - overlap) % axis.period
    else:
        margin, size = axis.size // 8, axis.size
        overlap = 2 * margin + min(_FADE, size // 4)
        advance = max((size - overlap) // axis.scale.denominator, 1) * axis.scale.denominator
    starts = range(0, max(padded - size, 0) + advance, advance) if padded > size else range(1)
    tiles, end = [], 0
    for start in starts:
        is_first, is_last = start == starts[0], start == starts[-1]
        stop = padded if is_last and axis.is_free else start + size
        first = 0 if is_first else start + margin - axis.border
        last = length if is_last else min(start + advance + overlap - margin - axis.border, length)
        kept = np.arange(math.floor(first * axis.scale), max(math.floor(last * axis.scale), 1))
        origin = math.floor((start - axis.border + axis.lost / 2) * axis.scale + (axis.lost < 0) * 0.5)
        sources = np.arange(start, stop) - axis.border
        tiles.append(Stretch(sources.clip(0, length - 1), kept - origin, int(kept[0]), max(end - int(kept[0]), 0)))
        end = int(kept[-1]) + 1
    return tiles


def join(tiles: Sequence[Stretch], part_of: Callable[[Stretch], np.ndarray], along: int) -> np.ndarray:
    """The uint8 parts, made one at a time, end to end along an axis."""
    whole = None
    for tile in tiles:
        part = part_of(tile).swapaxes(0, along)
        if whole is None:
            length = tiles[-1].start + len(tiles[-1].results)
            shape = list(part.swapaxes(0, along).shape)
            shape[along] = length
            whole = np.empty(shape, np.uint8).swapaxes(0, along)
        place = whole[tile.start : tile.start + len(part)]
        weight = np.linspace(0, 1, tile.fade + 2, dtype=np.float32)[1:-1, None, None]
        place[: tile.fade] = np.rint(place[: tile.fade] * (1 - weight) + part[: tile.fade] * weight)
        place[tile.fade :] = part[tile.fade :]
    assert whole is not None
    return whole.swapaxes(0, along)
