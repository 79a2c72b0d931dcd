"""Layers as users write them, in operations alone. Each formula takes the bottoms' values."""

import numpy as np
from support import layer, make_net, noise, source

import caffe_lite as caffe
from caffe_lite import ops
from caffe_lite.acl.catalogue import all_creators
from caffe_lite.core.options import Options
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.ops.value import Recorder

MAP = (2, 4, 5, 6)
KERNELS, DENSE = noise(6, 2, 3, 3, seed=1), noise(7, 6, seed=2)
DILATED = ops.Window((3, 3), (2, 1), (1, 2), (1, 2))
PAIRS = ops.Window((2, 2), (2, 2), (0, 0), (1, 1))


def attention(x):
    n, channels, height, width = x.shape
    flat = x.reshape((n, channels, height * width))
    scores = ops.total(flat.unsqueeze(3) * flat.unsqueeze(2), (1,), 0.1)
    return ops.total(ops.softmax(scores, 3) * flat.unsqueeze(2), (3,)).reshape(x.shape)


def group_norm(x):
    groups = x.reshape((x.shape[0], 2, x.count // x.shape[0] // 2))
    centred = groups - ops.mean(groups, (2,))
    return (centred / ops.sqrt(ops.mean(centred * centred, (2,)) + 1e-3)).reshape(x.shape)


def with_coordinates(x):
    n, _, height, width = x.shape
    grid = ops.constant(np.indices((height, width))[None]).broadcast((n, 2, height, width))
    return ops.concatenate([x, grid, ops.full((n, 1, height, width), 3)], 1)


def rows_of_pixels(x):
    rows = x.reshape((x.count // 6, 6))
    return ops.product(ops.tanh(rows), ops.constant(DENSE), ops.constant(DENSE[:, 0]))


def pooled_and_unpooled(x):
    return ops.unpool(ops.pool("average", x, PAIRS, (2, 3)), ops.positions_of_maxima(x, PAIRS, (2, 3)), (5, 6))


def sparse_sums(x):
    starts, sources, weights = map(ops.constant, ([0, 2, 2, 5], [0, 3, 1, 1, 2], [1, -2, 0.5, 3, 1]))
    columns = x.permute(1, 0, 2, 3).reshape((4, x.count // 4))
    return ops.sparse_product(columns, starts, sources, weights).reshape((3, x.shape[0], 30)).permute(1, 0, 2)


FORMULAS = {
    "gated halves": lambda x: x.narrow(1, 0, 2) * ops.sigmoid(x.narrow(1, 2, 2)),
    "squeeze and excite": lambda x: x * ops.sigmoid(ops.mean(x, (2, 3))),
    "maxout": lambda x: ops.maximum(x.reshape((x.shape[0], 2, 2, 5, 6)), (2,)),
    "one node": lambda x: ops.elementwise(lambda v: ops.exp(-v * v / 9) + ops.log(1 + abs(v)), x),
    "a choice": lambda x: ops.where(x > 0, ops.log(x + 1), ops.leaky(x, 0.3)),
    "clamps": lambda x: ops.at_most(ops.at_least(x, -2), 3) + ops.power(abs(x) + 1, 1.5),
    "attention": lambda x: attention(x / 4),
    "group norm": group_norm,
    "coordinates": with_coordinates,
    "rows of pixels": rows_of_pixels,
    "mean of the batch": lambda x: x - ops.mean(x, (0,)),
    "sum of everything": lambda x: ops.total(x, (0, 1, 2, 3), 1 / x.count),
    "variance, unbiased": lambda x: ops.total(x * x, (0, 2, 3), 1 / (x.count // 4 - 1)) / np.sqrt(x.shape[0]),
    "numbered samples": lambda x: x * ops.constant(np.arange(1, 1 + x.shape[0]).reshape(-1, 1, 1, 1)),
    "the batch, reversed": lambda x: x.narrow(0, x.shape[0] - 1, x.shape[0], -1),
    "the batch, twice": lambda x: ops.concatenate([x, -x], 0),
    "the first of the batch": lambda x: x - x.narrow(0, 0, 1) / 2,
    "the batch last": lambda x: ops.copy(x.permute(1, 2, 3, 0), (20, 6, x.shape[0])),
    "flipped and strided": lambda x: x.narrow(3, 5, 3, -2),
    "repeated": lambda x: ops.copy(x.repeated(3, 2), (x.shape[0], 4, 10, 6)),
    "sliding sums": lambda x: ops.total(x.windows(3, 3, 2), (4,)),
    "padded and cut": lambda x: ops.pad(x, (0, 1, -1, 2), (x.shape[0], 6, 5, 7)),
    "picked": lambda x: ops.take(x, 1, ops.constant([3, 0, 3, 9])),
    "largest three": lambda x: ops.top_k(x, 3, 3).narrow(0, 1, 1).reshape((x.shape[0], 4, 5, 3)),
    "convolved": lambda x: ops.convolve(x, ops.constant(KERNELS), DILATED, (3, 6), ops.constant(DENSE[0])),
    "deconvolved": lambda x: ops.deconvolve(
        x, ops.constant(KERNELS[:4]), DILATED, (9, 6), ops.constant(DENSE[0, :4]), 2
    ),
    "pooled and unpooled": pooled_and_unpooled,
    "interpolated": lambda x: ops.interpolate(x, (7, 4)),
    "resampled": lambda x: ops.resample(x, 2, ops.Taps(np.array([[0, 1], [4, 2]]), np.float32([[1, 2], [3, -1]]))),
    "correlated with itself": lambda x: ops.correlate(x, x * 0.5, 1, 1, False),
    "normalised": lambda x: ops.normalise_across_channels(x, 1, 2, 0.1, 0.75),
    "sparse sums": sparse_sums,
}


class Gate(caffe.OpsLayer):
    """The manual's."""

    def LayerSetUp(self, bottom, top):
        self.declare_parameters(((bottom[0].channels,), None))

    def Forward_cpu(self, bottom, top):
        x = bottom[0].value
        (shift,) = self.blob_values()
        top[0].value = x * ops.sigmoid(x + ops.per_channel(shift, x))


def layer_of(formula):
    class Users(caffe.OpsLayer):
        def Reshape(self, bottom, top):
            top[0].Reshape(shape_by(formula, bottom[0].shape))

        def Forward_cpu(self, bottom, top):
            top[0].value = formula(bottom[0].value)

    return Users


def shape_by(formula, shape):
    return Recorder(Options(threads=1), CpuBackend).run(formula, ops.Value(shape)).shape


LAYERS = {"gate": Gate} | {name: layer_of(formula) for name, formula in FORMULAS.items()}


def net_of(name, monkeypatch):
    """From x to y."""
    monkeypatch.setitem(all_creators(), "Users", LAYERS[name])
    weights = {"y": [noise(4)]} if name == "gate" else None
    return make_net(source("x", MAP), layer("Users", "x", "y"), weights=weights, force_backward=True)
