"""The backward pass of a net."""

import operator
import warnings
import weakref
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from caffe_lite.blob import Blob, BlobVec
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.gradients.history import History, NetStep
from caffe_lite.gradients.needs import backward_needs
from caffe_lite.gradients.rules import current_step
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


def backward(
    executor: Executor, start: int, end: int, forced: bool, inputs: Collection[int], notify: Callable[[str, int], None]
) -> None:
    """Visit layers `start` down to `end`, both included. `forced` is the net's force_backward."""
    if operator.index(end) < 0 or operator.index(start) >= len(executor.nodes):
        raise CaffeError(f"layers {start} down to {end} are not all among the net's {len(executor.nodes)}")
    with executor.lock:
        needs, history = backward_needs(executor.nodes, forced), History(executor)
        positions = range(start, end - 1, -1)
        if not forced and executor not in _hinted and _is_futile(executor, needs, positions, inputs):
            _hinted.add(executor)
            message = 'backward leaves the input diffs at zero: add "force_backward: true" at the top of the prototxt'
            warnings.warn(message, CaffeWarning, stacklevel=4)
        for position in positions:
            notify("before_backward", position)
            layer, *sides = executor.nodes[position]
            bottom, top = (BlobVec(executor.blobs[number] for number in side) for side in sides)
            if position in needs:
                _take(NetStep(layer, top, needs[position], bottom, forced, history, position))
            notify("after_backward", position)


def _take(step: NetStep) -> None:
    token = current_step.set(step)
    try:
        step.layer.Backward_cpu(step.top, step.wanted, step.bottom)
    except CaffeError as error:
        named = step.layer.named(error)
        raise named from None if named is not error else error.__cause__
    finally:
        current_step.reset(token)


def _is_futile(executor: Executor, needs: dict[int, list[bool]], positions: range, inputs: Collection[int]) -> bool:
    """Whether the pass does nothing, or comes down to the inputs and gives none of them a diff."""
    reached = [
        position in needs and needs[position][index]
        for position in positions
        for index, blob in enumerate(executor.nodes[position].bottoms)
        if blob in inputs
    ]
    return not any(reached) if reached else bool(positions) and needs.keys().isdisjoint(positions)
