"""One layer's part in a backward pass: what its gradient may read, and what becomes of the result."""

import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.moments import Edits, now
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.gradients.needs import learned_parameters
from caffe_lite.layer import Blobs, Layer
from caffe_lite.plan.by_hand import overwritten_by
from caffe_lite.support.locks import Lock
from caffe_lite.support.shapes import Shape

Gradients = Sequence[np.ndarray | None]  # by bottom, in any shape of the right count; None where there is none

# The step that a net is taking. It reaches `take_step` this way through any override of Backward_cpu.
current_step: ContextVar["Step | None"] = ContextVar("current_step", default=None)


@dataclass
class Step:
    """Values are fetched on request, since a fused pass stores few of them."""

    layer: Layer
    top: Blobs
    wanted: Sequence[bool]
    bottom: Blobs
    forced: bool  # whether Caffe would give every parameter a gradient, whatever its lr_mult

    @property
    def shape(self) -> Shape:
        """The first bottom's."""
        return self.bottom[0].shape

    @property
    def dy(self) -> np.ndarray:
        return self.top[0].diff

    @property
    def notes(self) -> dict[str, Any]:
        """Where to keep what the layer's next step can use again."""
        return vars(self.layer)

    @property
    def workspace(self) -> Workspace | None:
        """Memory for kernels, if the layer's net has some to share."""
        return None

    @property
    def edits(self) -> Edits:
        return Edits()

    def x(self, index: int = 0) -> np.ndarray:
        """A bottom's values before the layer ran. After the bottoms come the blobs that it carries."""
        carried = self.layer.carried_state()
        blob = [*self.bottom, *carried][index]
        if blob not in (*self.top, *carried):
            return blob.data
        if (values := overwritten_by(self.layer, blob)) is None:
            raise self.layer.error("its gradient needs the values that it overwrote in place; run forward first")
        return values

    def y(self, index: int = 0) -> np.ndarray:
        """A top's values just after the layer ran."""
        return self.top[index].data

    def require_tops(self, shapes: Sequence[Shape]) -> None:
        """Kernels trust the sizes, and a user can reshape a blob between the two passes."""
        found = [blob.shape for blob in self.top]
        if list(shapes) != found:
            raise CaffeError(f"expected tops of shapes {shapes}, found {found}; after a reshape, run forward first")


def take_step(
    layer: Layer, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs, rule: Callable[[Step], Gradients]
) -> None:
    """Replace the diffs of the bottoms that `propagate_down` marks."""
    if len(propagate_down) != len(bottom):
        raise layer.error(f"expected one propagate_down for each of {len(bottom)} bottoms, found {len(propagate_down)}")
    step = current_step.get()
    if step is not None and (step.layer, step.top, step.bottom) == (layer, list(top), list(bottom)):
        step.wanted = propagate_down
    else:
        step = Step(layer, top, propagate_down, bottom, forced=False)
    withhold_parameter_diffs(step)
    if not any(propagate_down):
        return
    try:
        if layer.is_loss:
            expected = [Blob() for _ in top]
            layer.Reshape(bottom, expected)
            step.require_tops([blob.shape for blob in expected])
        with np.errstate(all="ignore"):  # as in Caffe, an infinity or a NaN is a value like any other
            gradients = [*rule(step), *[None] * len(bottom)]
    except CaffeError as error:
        raise layer.named(error) from None
    results = []
    for index in itertools.compress(range(len(bottom)), propagate_down):
        if (gradient := gradients[index]) is None:
            raise layer.error(f"there is no gradient for its bottom {index}; set propagate_down: false for it")
        results.append((bottom[index], gradient))
    for blob, gradient in sorted(results, key=lambda result: result[0] in top):  # others may be views of a top's diff
        blob.diff[...] = np.reshape(gradient, blob.shape)


def withhold_parameter_diffs(step: Step) -> None:
    """Have each diff that Caffe would have computed raise when it is read."""
    layer = step.layer
    for index in learned_parameters(layer, step.forced):
        gradient = Storage()
        gradient.capacity = layer.blobs[index].count
        gradient.owe(_Refusal(layer.message_title(), now(), gradient.lock))
        layer.blobs[index].gradient = gradient


class _Refusal(NamedTuple):
    title: str
    moment: int
    lock: Lock

    def maker_of(self, storage: Storage) -> "_Refusal":
        return self

    def settle(self, storage: Storage) -> None:
        raise CaffeError(
            f"{self.title}: gradients of parameters are not implemented. "
            "backward gives the diffs of net.blobs only; clear_param_diffs() sets these to zero"
        )
