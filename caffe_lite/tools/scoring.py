"""A net's outputs, averaged over its own data: what `caffe test` reports."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Arrays, Net
from caffe_lite.support.looking import only_looking
from caffe_lite.tools.answers.query import require_grounds


class Scores(NamedTuple):
    iterations: int
    loss: float
    outputs: Arrays


@only_looking()
def score(net: Net, iterations: int = 50, on_pass: Callable[[], object] = lambda: None) -> Scores:
    """The mean of each output, and of the weighted loss, over so many batches from the net's data layers."""
    wiring = net.internals.wiring
    require_grounds(net, range(len(wiring.layers)))
    weighted = [(wiring.blobs[number], weight) for number, weight in sorted(wiring.loss_weights.items()) if weight]
    sums: Arrays = {}
    loss = 0.0
    for _ in range(iterations):
        with net.internals.executor.lock:
            outputs = {name: values.copy() for name, values in net.forward().items()}
            loss += sum(weight * float(blob.data.sum(dtype=float)) for blob, weight in weighted)
        for name, values in outputs.items():
            total = sums.setdefault(name, np.zeros(values.shape))
            if total.shape != values.shape:
                raise CaffeError(f'cannot average "{name}": its shape changed from {total.shape} to {values.shape}')
            total += values
        on_pass()
    return Scores(iterations, loss / iterations, {name: total / iterations for name, total in sums.items()})
