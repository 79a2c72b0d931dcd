"""Layers that walk along time."""

import itertools

import numpy as np
from support import noise

from layer_cases.base import Case


def greedy_labels(scores, blank, lengths=None):
    steps, streams, _ = scores.shape
    out = np.full((streams, steps, 1, 1), -1.0)
    for n, length in enumerate(lengths or [steps] * streams):
        labels = [label for label, _ in itertools.groupby(scores[:length, n].argmax(1)) if label != blank]
        out[n, : len(labels), 0, 0] = labels
    return out


def lstm(x, goes_on, w_x, w_h, b):
    h = c = np.zeros((x.shape[1], w_h.shape[1]))
    steps = []
    for values, carried in zip(x, goes_on[..., None]):
        gates = np.split(values @ w_x.T + (carried * h) @ w_h.T + b, 4, axis=1)
        admit, forget, emit = (1 / (1 + np.exp(-gate)) for gate in gates[:3])
        c = carried * forget * c + admit * np.tanh(gates[3])
        h = emit * np.tanh(c)
        steps.append(h)
    return np.array(steps)


SCORES = np.float32(np.random.default_rng(0).integers(3, size=(12, 3, 3))) + 0.1 * noise(12, 3, 3, seed=10)
STARTS = np.float32([[0, 0, 0], *[[1, 1, 1]] * 4, [1, 0, 1], *[[1, 1, 0]] * 6])
LSTM = noise(12, 3, seed=11), noise(12, 3, seed=12), noise(12, seed=13)


CASES = {
    "CTCGreedyDecoder": Case([SCORES], {}, lambda scores: greedy_labels(scores, 0), stepped=[0]),
    "CTCGreedyDecoder with lengths": Case(
        [SCORES, STARTS], {}, lambda x, _: greedy_labels(x, 2, [12, 5, 6]), stepped=[0, 1]
    ),
    "Lstm of interleaved streams": Case(
        [SCORES.reshape(36, 3), STARTS.reshape(36)],
        {"lstm_param": {"num_output": 3, "batch_size": 3}},
        lambda x, starts, *blobs: lstm(x.reshape(12, 3, 3), starts.reshape(12, 3), *blobs).reshape(36, 3),
        LSTM,
        stepped=[1],
    ),
    "Lstm of four axes": Case(
        [SCORES[..., None]],
        {"lstm_param": {"num_output": 3}},
        lambda x, *blobs: lstm(x[..., 0], np.ones((12, 3)), *blobs),
        LSTM,
    ),
}
