"""A net's outputs, averaged over its own data: what `caffe test` reports."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.net import Arrays, Net


class Scores(NamedTuple):
    iterations: int
    loss: float
    outputs: Arrays


def score(net: Net, iterations: int = 50, on_pass: Callable[[], object] = lambda: None) -> Scores:
    """The mean of each output, and of the weighted loss, over so many batches from the net's data layers."""
    if net.inputs:
        message = f"no data layer fills {', '.join(net.inputs)}, so every pass sees the same values"
        warnings.warn(message, CaffeWarning, stacklevel=2)
    wiring = net.internals.wiring
    weighted = [(wiring.blobs[number], weight) for number, weight in sorted(wiring.loss_weights.items()) if weight]
    sums: Arrays = {}
    loss = 0.0
    for _ in range(iterations):
        for name, values in net.forward().items():
            total = sums.setdefault(name, np.zeros(values.shape))
            if total.shape != values.shape:
                raise CaffeError(f'cannot average "{name}": its shape changed from {total.shape} to {values.shape}')
            total += values
        loss += sum(weight * float(blob.data.sum(dtype=float)) for blob, weight in weighted)
        on_pass()
    return Scores(iterations, loss / iterations, {name: total / iterations for name, total in sums.items()})
