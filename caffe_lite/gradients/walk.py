"""The backward pass of a net."""

import operator
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.gradients.history import History, NetStep
from caffe_lite.gradients.needs import backward_needs
from caffe_lite.gradients.step import current_step, withhold_parameter_diffs
from caffe_lite.layer import Layer
from caffe_lite.plan.executor import Executor

_hinted: weakref.WeakSet[Executor] = weakref.WeakSet()


def set_output_diffs(outputs: dict[str, Blob], given: dict[str, Any]) -> None:
    if given.keys() != outputs.keys():
        raise CaffeError(f"Top diff arguments do not match net outputs: {list(given)} for {list(outputs)}")
    for name, blob in outputs.items():
        values = np.asarray(given[name])
        if blob.shape and values.shape[:1] != blob.shape[:1]:
            raise CaffeError(f'Diff is not batch sized: "{name}" has the shape {values.shape}, not {blob.shape}')
        blob.diff[...] = values


def backward(executor: Executor, start: int, end: int, notify: Callable[[str, int], None]) -> None:
    """Visit layers `start` down to `end`, both included."""
    forced = executor.wiring.definition.force_backward
    if operator.index(end) < 0 or operator.index(start) >= len(executor.wiring.links):
        raise CaffeError(f"layers {start} down to {end} are not all among the net's {len(executor.wiring.links)}")
    with executor.lock:
        needs, history = backward_needs(executor.wiring.links, forced), History(executor)
        positions = range(start, end - 1, -1)
        if not forced and executor not in _hinted and _is_futile(executor, needs, positions):
            _hinted.add(executor)
            message = 'backward leaves the input diffs at zero: add "force_backward: true" at the top of the prototxt'
            warnings.warn(message, CaffeWarning, stacklevel=4)
        for position in positions:
            notify("before_backward", position)
            layer = executor.wiring.layers[position]
            bottom, top = executor.wiring.blobs_of(position)
            if position in needs:
                _take(NetStep(layer, top, needs[position], bottom, forced, history, position))
            notify("after_backward", position)


def _take(step: NetStep) -> None:
    if type(step.layer).Backward_cpu is Layer.Backward_cpu:
        withhold_parameter_diffs(step)
    token = current_step.set(step)
    try:
        step.layer.Backward_cpu(step.top, step.wanted, step.bottom)
    except CaffeError as error:
        named = step.layer.named(error)
        raise named from None if named is not error else error.__cause__
    finally:
        current_step.reset(token)


def _is_futile(executor: Executor, needs: dict[int, list[bool]], positions: range) -> bool:
    """Whether the pass does nothing, or comes down to the inputs and gives none of them a diff."""
    reached = [
        position in needs and needs[position][index]
        for position in positions
        for index, blob in enumerate(executor.wiring.links[position].bottoms)
        if blob in executor.wiring.inputs
    ]
    return not any(reached) if reached else bool(positions) and needs.keys().isdisjoint(positions)
