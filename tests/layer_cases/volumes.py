"""Convolution and pooling over time as well."""

import numpy as np
from support import noise

from layer_cases.base import Case


def convolve_volume(x, w, b, stride, pad):
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (2, 3, 4))
    strided = windows[:, :, :: stride[0], :: stride[1], :: stride[2]]
    return np.einsum("ncthwijk,ocijk->nothw", strided, w) + np.reshape(b, (-1, 1, 1, 1))


def pool_volume(x, kernel, stride, pad, size, is_max):
    out = np.zeros((*x.shape[:2], *size))
    for place in np.ndindex(*size):
        starts = np.multiply(place, stride) - pad
        stops = np.minimum(starts + kernel, np.add(x.shape[2:], pad))
        window = x[(..., *map(slice, np.maximum(starts, 0), stops))]
        out[(..., *place)] = window.max((2, 3, 4)) if is_max else window.sum((2, 3, 4)) / np.prod(stops - starts)
    return out


VIDEO, KERNEL_3D, BIAS = noise(2, 3, 5, 6, 7, seed=10), noise(4, 3, 2, 3, 3, seed=11), noise(4, seed=12)
C3D = {"kernel_depth": 2, "temporal_stride": 2, "temporal_pad": 1}
ND = {"kernel_shape": {"dim": [2, 3, 3]}, "stride_shape": {"dim": [1, 2, 2]}, "pad_shape": {"dim": [0, 1, 1]}}


CASES = {
    "Convolution3D": Case(
        [VIDEO],
        {"convolution3d_param": {"num_output": 4, "kernel_size": 3, "pad": 1, **C3D}},
        lambda *given: convolve_volume(*given, (2, 1, 1), (1, 1, 1)),
        [KERNEL_3D, BIAS],
    ),
    "NdConvolution": Case(
        [VIDEO],
        {"convolution_param": {"num_output": 4, **ND}},
        lambda *given: convolve_volume(*given, (1, 2, 2), (0, 1, 1)),
        [KERNEL_3D, BIAS],
    ),
    "Pooling3D": Case(
        [VIDEO],
        {"pooling3d_param": {"kernel_size": 2, "stride": 2, "kernel_depth": 2, "temporal_stride": 2}},
        lambda x: pool_volume(x, 2, 2, 0, (3, 3, 4), is_max=True),
    ),
    "NdPooling": Case(
        [VIDEO],
        {"pooling_param": {"pool": "AVE", **ND}},
        lambda x: pool_volume(x, (2, 3, 3), (1, 2, 2), (0, 1, 1), (4, 4, 4), is_max=False),
    ),
}
