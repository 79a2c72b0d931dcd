"""Layers that move one map over another."""

import itertools
import math

import numpy as np
from support import noise

from layer_cases.base import OTHER, Case, X, bilinear, by_pixel, inside_or


def warp(x, places):
    return by_pixel(len(x), x.shape[2:], lambda n, i, j: bilinear(x[n], places[n, 1, i, j], places[n, 0, i, j]))


def flow_warp(x, flow, fill=0):
    def at(n, i, j):
        return inside_or(x[n], i + flow[n, 1, i, j], j + flow[n, 0, i, j], fill)

    return by_pixel(len(x), x.shape[2:], at)


def transform(x, theta, size):
    def at(n, i, j):
        row, column = theta[n].reshape(2, 3) @ [2 * i / size[0] - 1, 2 * j / size[1] - 1, 1]
        return bilinear(x[n], (row + 1) / 2 * x.shape[2], (column + 1) / 2 * x.shape[3])

    return by_pixel(len(x), size, at)


def correlation(a, b, pad, kernel_size, max_displacement, stride_1=1, stride_2=1, correlation_type="MULTIPLY"):
    a, b = (np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]) for x in (a, b))
    size = [math.ceil((side - 2 * max_displacement - kernel_size + 1) / stride_1) for side in a.shape[2:]]
    reach = max_displacement // stride_2
    moves = list(itertools.product(range(-reach * stride_2, reach * stride_2 + 1, stride_2), repeat=2))

    def patch(x, i, j):
        return x[:, i : i + kernel_size, j : j + kernel_size]

    def at(n, i, j):
        i, j = i * stride_1 + max_displacement, j * stride_1 + max_displacement
        own, others = patch(a[n], i, j), [patch(b[n], i + down, j + across) for down, across in moves]
        return [(abs(own - other) if correlation_type == "SUBTRACT" else own * other).mean() for other in others]

    return by_pixel(len(a), size, at)


FLOW, GRID = 2 * noise(2, 2, 6, 8, seed=10), np.float32(np.indices((6, 8))[::-1])


def _correlation(**param):
    return Case([X, OTHER], {"correlation_param": param}, lambda a, b: correlation(a, b, **param))


CASES = {
    "Correlation": _correlation(pad=4, kernel_size=1, max_displacement=4, stride_2=2),
    "Correlation of patches": _correlation(pad=3, kernel_size=3, max_displacement=2, stride_1=2),
    "Correlation by differences": _correlation(pad=1, kernel_size=1, max_displacement=2, correlation_type="SUBTRACT"),
    "Warp": Case([X, GRID + FLOW], {}, warp),
    "FlowWarp": Case([X, FLOW], {}, flow_warp),
    "FlowWarp to NaN": Case(
        [X, FLOW], {"flow_warp_param": {"fill_value": "NOT_A_NUMBER"}}, lambda *given: flow_warp(*given, np.nan)
    ),
    "Grid": Case([X], {}, lambda x: np.array([GRID, GRID])),
    "SpatialTransformer": Case([X, noise(2, 6, seed=11)], {}, lambda x, theta: transform(x, theta, (6, 8))),
    "SpatialTransformer that shifts": Case(
        [X, noise(2, 2, seed=12)],
        {"st_param": {"output_H": 3, "output_W": 5, "theta_1_1": 0.5, "theta_1_2": 0, "theta_2_1": 0, "theta_2_2": 1}},
        lambda x, shifts: transform(x, np.array([[0.5, 0, down, 0, 1, across] for down, across in shifts]), (3, 5)),
    ),
}
