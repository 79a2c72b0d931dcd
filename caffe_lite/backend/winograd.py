"""The matrices of Winograd's minimal filtering, derived from its interpolation points."""

import functools
import math
from typing import NamedTuple

import numpy as np

Matrix = tuple[tuple[float, ...], ...]

# By the side of an input tile. Pairs of opposite points let a transform share half its sums.
_POINTS = {
    1: (),
    4: (0, 1, -1),
    5: (0.5, -0.5, 1.5, -1.5),
    6: (0, math.sqrt(0.5), -math.sqrt(0.5), math.sqrt(2), -math.sqrt(2)),
    7: (0.375, -0.375, 1, -1, 2, -2),
    8: (0, 1, -1, 2, -2, 0.5, -0.5),
}


class Transforms(NamedTuple):
    """Y = output [(filter g filter') * (input d input')] output'"""

    input: Matrix
    filter: Matrix
    output: Matrix


@functools.cache
def transforms(tile: int, kernel: int) -> Transforms:
    """F(tile, kernel): `tile` outputs a side, from tile + kernel - 1 inputs."""
    points = np.array(_POINTS[tile + kernel - 1], float)
    others = [np.delete(points, j) for j in range(len(points))]
    inputs = [[*np.poly(rest)[::-1], 0] for rest in others] + [np.atleast_1d(np.poly(points))[::-1]]
    filters = [p ** np.arange(kernel) / np.prod(p - rest) for p, rest in zip(points, others)] + [np.eye(kernel)[-1]]
    outputs = np.column_stack([*(p ** np.arange(tile) for p in points), np.eye(tile)[-1]])
    return Transforms(
        *(tuple(map(tuple, np.round(np.array(m, float), 14).tolist())) for m in (inputs, filters, outputs))
    )


# F(4, 3) at the points 0, ±1 and ±2, in integers. Transformed bytes fit 16 bits, and so do transformed weights.
IN_INTEGERS = Transforms(
    input=(
        (4, 0, -5, 0, 1, 0),
        (0, -4, -4, 1, 1, 0),
        (0, 4, -4, -1, 1, 0),
        (0, -2, -1, 2, 1, 0),
        (0, 2, -1, -2, 1, 0),
        (0, 4, 0, -5, 0, 1),
    ),
    filter=((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 6)),
    output=((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 4)),
)
INTEGER_EXCESS = 24 * 24  # they make so many times each sum
