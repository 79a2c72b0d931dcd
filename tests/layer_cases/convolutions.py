"""Layers that are built around convolutions."""

import formulas
import numpy as np
from support import noise

from layer_cases.base import SMALL, Case, X, by_pixel, inside_or


def deformable(x, offsets, w, b, stride, pad, dilation, groups):
    moves = offsets.reshape(len(x), groups, *w.shape[2:], 2, *offsets.shape[2:])

    def at(n, i, j):
        total = b.copy()
        for group, row, column in np.ndindex(groups, *w.shape[2:]):
            place = np.multiply((i, j), stride) - pad + np.multiply((row, column), dilation)
            read = inside_or(np.split(x[n], groups)[group], *place + moves[n, group, row, column, :, i, j])
            total += np.split(w[:, :, row, column], groups, axis=1)[group] @ read
        return total

    return by_pixel(len(x), offsets.shape[2:], at)


def dense_block(x, *blobs, transitions):
    *blobs, (factor,) = blobs

    def activated(x, scale, bias, mean, variance):
        return np.maximum((x - mean / factor) / np.sqrt(variance / factor + 1e-5) * scale + bias, 0)

    for index in range(transitions):
        kernel, *own = blobs[index::transitions]
        y = activated(x, *own[:4])
        if own[4:]:
            y = activated(formulas.convolve(y, own[4]), *own[5:])
        x = np.concatenate([x, formulas.convolve(y, kernel[..., ::-1, ::-1], pad=(1, 1))], 1)
    return x


BIAS = noise(4, seed=10)


def _dense_block(has_bottleneck):
    def statistics(widths):
        return [0.5 + abs(noise(1, width, 1, 1, seed=seed)) for seed in range(4) for width in widths]

    blobs = [noise(2, width, 3, 3, seed=11) for width in ((8, 8) if has_bottleneck else (5, 7))] + statistics((5, 7))
    if has_bottleneck:
        blobs += [noise(8, width, 1, 1, seed=12) for width in (5, 7)] + statistics((8, 8))
    fields = {"denseblock_param": {"numTransition": 2, "growthRate": 2, "use_BC": has_bottleneck}}
    return Case([SMALL], fields, lambda *arrays: dense_block(*arrays, transitions=2), [*blobs, np.float32([4])])


CASES = {
    "DeformableConvolution": Case(
        [X, noise(2, 36, 3, 4, seed=13)],
        {
            "deformable_convolution_param": {
                "num_output": 4,
                "kernel_size": [3],
                "stride": [2],
                "pad": [2],
                "dilation": [2],
                "deformable_group": 2,
            }
        },
        lambda *given: deformable(*given, stride=2, pad=2, dilation=2, groups=2),
        [noise(4, 20, 3, 3, seed=14), BIAS],
    ),
    "DenseBlock": _dense_block(False),
    "DenseBlock with bottlenecks": _dense_block(True),
}
