"""Layers that undo a pooling."""

import math

import numpy as np

from layer_cases.base import IMAGE, SMALL, Case


def spread(x, kernel, stride, size, averages=False):
    out = np.zeros((*x.shape[:2], *size))
    for i, j in np.ndindex(x.shape[2:]):
        window = out[..., i * stride : i * stride + kernel, j * stride : j * stride + kernel]
        window += x[..., i, j, None, None] / (window[0, 0].size if averages else 1)
    return out


def unpool(x, mask, size):
    out = np.zeros((*x.shape[:2], math.prod(size)))
    for place in np.ndindex(x.shape):
        out[(*place[:2], int(mask[place]))] = x[place]
    return out.reshape(*x.shape[:2], *size)


MASK = np.float32(np.random.default_rng(0).integers(48, size=SMALL.shape))  # with repeats, of which the last wins


def _unpooling(method, formula, *mask):
    param = {"unpool": method, "kernel_size": 3, "stride": 2, "unpool_h": 6, "unpool_w": 8}
    return Case([SMALL, *mask], {"unpooling_param": param}, formula, stepped=[1])


CASES = {
    "Unpooling by a mask": _unpooling("MAX", lambda x, mask: unpool(x, mask, (6, 8)), MASK),
    "Unpooling to corners": _unpooling("MAX", lambda x: spread(x, 1, 2, (6, 8))),
    "Unpooling that shares": _unpooling("AVE", lambda x: spread(x, 3, 2, (6, 8), averages=True)),
    "Unpooling that tiles": _unpooling("TILE", lambda x: spread(x, 3, 2, (6, 8))),
    "MaxUnpool": Case([SMALL, MASK, IMAGE], {}, lambda x, mask, _: unpool(x, mask, (6, 8)), stepped=[1]),
    "MaxUnPool": Case(
        [SMALL, MASK], {"max_unpool_param": {"dst_h": 7, "dst_w": 7}}, lambda *x: unpool(*x, (7, 7)), stepped=[1]
    ),
}
