"""Runs the net that was written beside the one that it came from."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from caffe_lite.core.dtypes import FLOAT32
from caffe_lite.errors import CaffeError, LayerError
from caffe_lite.layer import Layer
from caffe_lite.net import Arrays, Net
from caffe_lite.tools.comparison import relative_error


class _Run(NamedTuple):
    compared: list[tuple[str, np.ndarray]]  # with the blobs' names
    choices: list[list[np.ndarray]]  # the tops of each layer that chooses


def check(original: Net, written: Net, tolerance: float) -> float:
    """The largest error on seeded inputs, as a share of its blob's largest value.

    A rounding can change the rows of a layer that chooses, such as DetectionOutput. So its bottoms are compared,
    and both nets go on from the original's choice.
    """
    if (written.inputs, written.outputs) != (original.inputs, original.outputs):
        raise CaffeError(f"the result gives {written.outputs} and not {original.outputs}, so nothing was written")
    inputs, expected = _first_sound_run(original)
    worst = 0.0
    for (name, want), (_, got) in zip(expected.compared, _run(written, inputs, expected).compared, strict=True):
        worst = max(worst, relative_error(got, want))
        if worst > tolerance:
            raise CaffeError(
                f'the result disagrees about "{name}", so nothing was written: it is off by {worst:.2g} of its range, '
                f"and --tolerance allows {tolerance:g}"
            )
    return worst


def _first_sound_run(net: Net) -> tuple[Arrays, _Run]:
    *earlier, last = _seeded_inputs(net)
    for inputs in earlier:
        with contextlib.suppress(LayerError):
            run = _run(net, inputs)
            if all(np.isfinite(values).all() for _, values in run.compared):
                return inputs, run
    return last, _run(net, last)


def _seeded_inputs(net: Net) -> Iterator[Arrays]:
    """Of either sign; then above 0, for a logarithm; then zeros and ones, for indices."""
    rng = np.random.default_rng(0)
    for draw in rng.standard_normal, rng.random, lambda shape: rng.integers(2, size=shape):
        yield {name: np.asarray(draw(net.blobs[name].shape), np.float32) for name in net.inputs}


def _run(net: Net, inputs: Arrays, leader: _Run | None = None) -> _Run:
    wiring, run, first = net.internals.wiring, _Run([], []), 0
    for layer in wiring.layers:
        if not layer.is_host:
            layer.precision = FLOAT32  # whatever the process asks for
    for name, values in inputs.items():
        net.blobs[name].data[...] = values

    def run_through(last: int, wanted: tuple[int, ...]) -> list[np.ndarray]:
        nonlocal first
        if first <= last:
            net.internals.forward(first, last, wanted)
        first = last + 1
        return [wiring.blobs[number].read().copy() for number in wanted]

    for position, (layer, bottoms, tops) in enumerate(wiring.links):
        if _chooses(layer, net, position):
            run.compared.extend(zip((wiring.blob_names[n] for n in bottoms), run_through(position - 1, bottoms)))
            run.choices.append(run_through(position, tops))
            for number, values in zip(tops, leader.choices[len(run.choices) - 1] if leader else ()):
                wiring.blobs[number].reshape(*values.shape)
                wiring.blobs[number].data[...] = values
    outputs = tuple(wiring.numbers[name] for name in net.outputs)
    run.compared.extend(zip(net.outputs, run_through(len(wiring.links) - 1, outputs)))
    return run


def _chooses(layer: Layer, net: Net, position: int) -> bool:
    """Whether its tops can jump. Those of a layer on the host, which may draw random numbers, are taken to."""
    if layer.is_host:
        return layer.type != "Input"
    among_pixels = layer.chooses_among_pixels(*net.internals.wiring.blobs_of(position))
    return among_pixels or layer.chooses_labels or layer.type == "Threshold"
