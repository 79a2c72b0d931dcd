"""Finds and applies a layer's gradient. Formulas are kept by class, so that the layers need not know of them."""

import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from caffe_lite import layers
from caffe_lite.blob import Blob
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.gradients.needs import learned_parameters
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.support.locks import Lock

Rule = Callable[[Any, Step], Gradients]
AnyRule = TypeVar("AnyRule", bound=Rule)

_rules: dict[type, Rule] = {}

# The step that a net is taking. It reaches `backward_layer` this way through any override of Backward_cpu.
current_step: ContextVar[Step | None] = ContextVar("current_step", default=None)


def gradient_of(*classes: type[Layer]) -> Callable[[AnyRule], AnyRule]:
    def add(rule: AnyRule) -> AnyRule:
        _rules.update(dict.fromkeys(classes, rule))
        return rule

    return add


def rule_for(layer: Layer) -> Rule | None:
    """A subclass that computes something else does not inherit a formula, unless its own Backward_cpu asks."""
    asks = type(layer).Backward_cpu is not Layer.Backward_cpu
    for owner in type(layer).__mro__:
        if owner in _rules:
            return _rules[owner]
        is_users_formula = "Forward_cpu" in vars(owner) and not owner.__module__.startswith("caffe_lite.")
        if owner.__module__.startswith(f"{layers.__name__}.") or (is_users_formula and not asks):
            break
    return None


def backward_layer(layer: Layer, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
    """Replace the diffs of the bottoms that `propagate_down` marks."""
    if len(propagate_down) != len(bottom):
        raise layer.error(f"expected one propagate_down for each of {len(bottom)} bottoms, found {len(propagate_down)}")
    step = current_step.get()
    if step is not None and (step.layer, step.top, step.bottom) == (layer, list(top), list(bottom)):
        step.wanted = propagate_down
    else:
        step = Step(layer, top, propagate_down, bottom, forced=False)
    for index in learned_parameters(layer, step.forced):
        _withhold_diff(layer, layer.blobs[index])
    if not any(propagate_down):
        return
    rule = rule_for(layer)
    if rule is None:
        raise layer.error("its gradient is not implemented")
    try:
        _check_shapes(step)
        with np.errstate(all="ignore"):  # as in Caffe, an infinity or a NaN is a value like any other
            gradients = [*rule(layer, step), *[None] * len(bottom)]
    except CaffeError as error:
        raise layer.named(error) from None
    results = []
    for index in itertools.compress(range(len(bottom)), propagate_down):
        if (gradient := gradients[index]) is None:
            raise layer.error(f"there is no gradient for its bottom {index}; set propagate_down: false for it")
        results.append((bottom[index], gradient))
    for blob, gradient in sorted(results, key=lambda result: result[0] in top):  # others may be views of a top's diff
        blob.diff[...] = np.reshape(gradient, blob.shape)


def _check_shapes(step: Step) -> None:
    """Kernels trust the sizes, and a user can reshape a blob between the two passes."""
    if isinstance(step.layer, OpsLayer) or step.layer.is_loss:
        step.layer.parameter_shapes()
        expected = [Blob() for _ in step.top]
        step.layer.Reshape(step.bottom, expected)
        wanted, found = ([blob.shape for blob in side] for side in (expected, step.top))
        if wanted != found:
            raise CaffeError(f"expected tops of shapes {wanted}, found {found}; after a reshape, run forward first")


def _withhold_diff(layer: Layer, blob: Blob) -> None:
    """Have a diff that Caffe would have computed raise when it is read."""
    message = (
        f"{layer.error('gradients of parameters are not implemented')}. "
        "backward gives the diffs of net.blobs only; clear_param_diffs() sets these to zero"
    )
    gradient = Storage()
    gradient.capacity = blob.count
    gradient.owe(_Refusal(message, gradient.lock))
    blob.gradient = gradient


class _Refusal(NamedTuple):
    message: str
    lock: Lock
    moment: int = 1 << 62

    def maker_of(self, storage):
        return self

    def settle(self, storage: Storage) -> None:
        raise CaffeError(self.message)
