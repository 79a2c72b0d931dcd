"""Plain float64 statements of what the kernels compute."""

import itertools

import numpy as np


def convolve(x, w, stride=(1, 1), pad=(0, 0), dilation=(1, 1)):
    groups = x.shape[1] // w.shape[1]
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *((p, p) for p in pad)])
    sizes = [(n - (k - 1) * d - 1) // s + 1 for n, k, d, s in zip(x.shape[2:], w.shape[2:], dilation, stride)]
    y = np.zeros((len(x), groups, len(w) // groups, *sizes))
    for tap in itertools.product(*map(range, w.shape[2:])):
        reads = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in zip(tap, dilation, sizes, stride)]
        patch = x[(..., *reads)].reshape(len(x), groups, -1, *sizes)
        y += np.einsum("ngc...,goc->ngo...", patch, w[(..., *tap)].reshape(groups, len(w) // groups, -1))
    return y.reshape(len(x), len(w), *sizes)


def deconvolve(x, w, groups, stride, pad, dilation):
    sizes = [(n - 1) * s + (k - 1) * d + 1 for n, k, d, s in zip(x.shape[2:], w.shape[2:], dilation, stride)]
    y = np.zeros((len(x), groups, w.shape[1], *sizes))
    grouped = x.reshape(len(x), groups, -1, *x.shape[2:]).astype(float)
    for tap in itertools.product(*map(range, w.shape[2:])):
        writes = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in zip(tap, dilation, x.shape[2:], stride)]
        y[(..., *writes)] += np.einsum("ngc...,gco->ngo...", grouped, w[(..., *tap)].reshape(groups, -1, w.shape[1]))
    return y.reshape(len(x), -1, *sizes)[(..., *(slice(p, n - p) for p, n in zip(pad, sizes)))]


def pool(x, method, kernel, stride, pad):
    sizes = [-(-(n + 2 * pad - kernel) // stride) + 1 for n in x.shape[2:]]
    sizes = [out - (pad > 0 and (out - 1) * stride >= n + pad) for out, n in zip(sizes, x.shape[2:])]
    y = np.empty((*x.shape[:2], *sizes))
    for i, j in np.ndindex(*sizes):
        top, left = i * stride - pad, j * stride - pad
        bottom, right = min(top + kernel, x.shape[2] + pad), min(left + kernel, x.shape[3] + pad)
        window = x[:, :, max(top, 0) : bottom, max(left, 0) : right].astype(float)
        y[:, :, i, j] = (
            window.max((2, 3)) if method == "MAX" else window.sum((2, 3)) / ((bottom - top) * (right - left))
        )
    return y


def lrn(x, local_size=5, alpha=1.0, beta=0.75, k=1.0):
    half = local_size // 2
    squares = np.pad(x.astype(float) ** 2, [(0, 0), (half, half), (0, 0), (0, 0)])
    energy = sum(squares[:, i : i + x.shape[1]] for i in range(local_size))
    return x / (k + alpha / local_size * energy) ** beta


def softmax(x, axis):
    powers = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
