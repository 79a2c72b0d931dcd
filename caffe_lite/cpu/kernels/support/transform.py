"""A small constant matrix times a list of vectors, with the sums that opposite points share made once."""

from collections.abc import Sequence
from typing import TypeVar

from caffe_lite.cpu.kernels.support.vector import Int, Vector

Values = TypeVar("Values", Vector, Int)
Matrix = Sequence[Sequence[float]]


def _combine(factors: Sequence[float], values: Sequence[Values]) -> Values:
    terms = sorted(((f, v) for f, v in zip(factors, values) if f), key=lambda term: term[0] != 1)
    factor, total = terms[0]
    total = total if factor == 1 else total * factor
    for factor, value in terms[1:]:
        total = total + value if factor == 1 else total - value if factor == -1 else value.multiply_add(factor, total)
    return total


def _mirror_sign(a: Sequence[float], b: Sequence[float]) -> int:
    """1 or -1 if b is that times a with its odd entries negated, and both kinds of entry occur; else 0."""
    mirrored = [-f if k % 2 else f for k, f in enumerate(a)]
    signs = [sign for sign in (1, -1) if [sign * f for f in mirrored] == list(b)]
    return signs[0] if signs and any(a[::2]) and any(a[1::2]) else 0


def transform(matrix: Matrix, values: Sequence[Values]) -> list[Values]:
    rows, values, columns = [list(row) for row in matrix], list(values), list(zip(*matrix))
    for j in range(len(columns) - 1):
        if len(rows) < len(columns) and _mirror_sign(columns[j], columns[j + 1]) == 1:
            values[j : j + 2] = values[j] + values[j + 1], values[j] - values[j + 1]
            for k, row in enumerate(rows):
                row[j : j + 2] = (0, row[j]) if k % 2 else (row[j], 0)
    results: list[Values] = []
    while rows:
        row = rows.pop(0)
        sign = _mirror_sign(row, rows[0]) if rows else 0
        if sign:
            even, odd = _combine(row[::2], values[::2]), _combine(row[1::2], values[1::2])
            results += [even + odd, even - odd if sign == 1 else odd - even]
            rows.pop(0)
        else:
            results.append(_combine(row, values))
    return results
