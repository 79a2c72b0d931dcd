"""Activations, and arithmetic on whole blobs."""

import math

import numpy as np
from support import noise

from layer_cases.base import IMAGE, OTHER, Case, X

CASES = {
    "Mish": Case([10 * X], {}, lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    "Softplus": Case([X], {}, lambda x: np.log1p(np.exp(x))),
    "Gelu": Case([2 * X], {}, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    "HardSigmoid": Case([3 * X], {"hardsigmoid_param": {"alpha": 0.25}}, lambda x: (x / 4 + 0.5).clip(0, 1)),
    "HardSwish": Case([3 * X], {}, lambda x: x * (x + 3).clip(0, 6) / 6),
    "Identity": Case([X], {}, lambda x: x),
    "SoftMax": Case([X], {}, lambda x: np.exp(x) / np.exp(x).sum(3, keepdims=True)),
    "ChannelsPReLU": Case([IMAGE], {}, lambda x, s: np.where(x > 0, x, x * s[:, None, None]), [noise(3, seed=10)]),
    "ReLU to six": Case([9 * X], {"relu_param": {"relu6": True}}, lambda x: x.clip(0, 6)),
    "ReLU with bounds": Case(
        [X],
        {"relu_param": {"negative_slope": 0.5, "minimum": -0.25, "maximum": 1}},
        lambda x: np.maximum(x, x / 2).clip(-0.25, 1),
    ),
    "Eltwise of one": Case([X], {"eltwise_param": {"coeff": [0.25]}}, lambda x: x / 4),
    "Eltwise quotient": Case([X, 1 + abs(OTHER)], {"eltwise_param": {"operation": "DIV"}}, np.divide),
    "Eltwise minimum": Case([X, OTHER], {"eltwise_param": {"operation": "MIN"}}, np.minimum),
    "Eltwise from an axis": Case(
        [X, noise(20, seed=11)], {"eltwise_param": {"axis": 1}}, lambda x, y: x + y[:, None, None]
    ),
    "ChannelNorm": Case([X], {}, lambda x: np.linalg.norm(x, axis=1, keepdims=True)),
    "NegSquare": Case([X], {}, lambda x: -(x**2)),
    "ExpMax": Case([X], {}, lambda x: np.exp(x - x.max(1, keepdims=True))),
}
