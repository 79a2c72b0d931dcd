"""Bases of the layers that are written in operations."""

import functools
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any

from caffe_lite.core.options import PRECISIONS, one_of
from caffe_lite.layer import Arity, Blobs, Layer, Placement
from caffe_lite.ops import Value
from caffe_lite.ops.value import current_recorder
from caffe_lite.plan.by_hand import run_by_hand
from caffe_lite.support.interrupts import Change, publish

if TYPE_CHECKING:
    from caffe_lite.gradients.step import Gradients, Step

_VERBS = "Forward_cpu", "Forward_gpu", "Forward"
_written_in_operations: dict[object, bool] = {}  # methods, each with whether it does more than choose a side


class DifferentiableLayer(Layer):
    """Supplies `bottom_diffs`. A user's subclass that computes something else does not inherit those by accident."""

    def bottom_diffs(self, step: "Step") -> "Gradients":
        raise NotImplementedError

    def Backward_cpu(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        from caffe_lite.gradients.step import take_step

        take_step(self, top, propagate_down, bottom, self._own_diffs)

    def _own_diffs(self, step: "Step") -> "Gradients":
        if self.has_users_forward():
            if not self.is_host:
                return OpsLayer.bottom_diffs(self, step)  # type: ignore[arg-type]
            if type(self).Backward_cpu is DifferentiableLayer.Backward_cpu:
                raise self.error("its gradient is not implemented")
        return self.bottom_diffs(step)


class OpsLayer(DifferentiableLayer):
    """Its Forward_cpu gives each top a `.value`, made from the bottoms' by `caffe_lite.ops`.

    A net calls it once for each shape, and replays the kernels on every pass, on either side. Its gradient and
    its ONNX form follow from the same operations.
    A subclass that overrides such a Forward_cpu is a host layer, unless it too lists OpsLayer among its bases.
    """

    bottoms: Arity = 1
    tops: Arity = 1

    def __init_subclass__(cls, takes_real_blobs: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        is_first = super(cls, cls).Forward_cpu is Layer.Forward_cpu  # type: ignore[arg-type]
        if "Forward_cpu" in vars(cls) and (is_first or OpsLayer in cls.__bases__):
            if not takes_real_blobs:
                cls.Forward_cpu = _also_by_hand(cls.Forward_cpu)  # type: ignore[method-assign]
            _written_in_operations[cls.Forward_cpu] = not takes_real_blobs

    def __setattr__(self, name: str, value: object) -> None:
        """Its attributes are its settings, except for what it notes down itself while it is recorded."""
        if name == "precision" and value is not None:
            one_of(PRECISIONS, value, f"the precision of {self.message_title()}")
        if self.settings_edits is None:  # nothing has been recorded yet
            super().__setattr__(name, value)
        elif vars(self).get(name, self) is not value:
            self._change(map(object.__setattr__, [self], [name], [value]))

    def __delattr__(self, name: str) -> None:
        self._change(map(object.__delattr__, [self], [name]))

    def _change(self, change: Change) -> None:
        publish([change] if current_recorder.get() else [change, *self._revising()])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_by_hand", "_sketches")}

    @property
    def touches_data(self) -> bool:
        """Whether, with its present settings, its Forward_cpu works on `.data` after all."""
        return False

    @property
    def is_host(self) -> bool:  # type: ignore[override]
        return self.touches_data or _has_host_verb(vars(self)) or self.overrides_on_host()

    @classmethod
    def overrides_on_host(cls) -> bool:
        return any(_has_host_verb(vars(base)) for base in cls.__mro__ if base is not Layer)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].ReshapeLike(bottom[0])

    def bottom_diffs(self, step: "Step") -> "Gradients":
        """A layer overrides this only where Caffe's answer is not the derivative of its operations."""
        from caffe_lite.gradients.sweep import through_nodes

        methods = (vars(base).get("Forward_cpu") for base in type(self).__mro__)
        written = next(method for method in methods if _written_in_operations.get(method))
        return through_nodes(step, MethodType(written, self))  # type: ignore[arg-type]

    def blob_values(self) -> list[Value]:
        """Its parameters, as constants."""
        recorder = current_recorder.get()
        if recorder is None:
            shapes = self.parameter_shapes()
            weights = [blob.storage.freeze(shape).reshaped(shape) for blob, shape in zip(self.blobs, shapes)]
        else:
            try:
                weights = [recorder.weights[blob] for blob in self.blobs]
            except KeyError:
                raise self.error("its blobs must be among those of the layer that calls it") from None
        return [Value(values.shape, values) for values in weights]

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        return Placement("cpu", "it has no accelerated subclass")


def _has_host_verb(attributes: Mapping[str, Any]) -> bool:
    methods = [attributes[verb] for verb in _VERBS if verb in attributes]
    return any(getattr(method, "__func__", method) not in _written_in_operations for method in methods)


def _also_by_hand(method: Callable[[Any, Blobs, Blobs], None]) -> Any:
    @functools.wraps(method)
    def Forward_cpu(self: OpsLayer, bottom: Blobs, top: Blobs) -> None:
        if current_recorder.get() or self.touches_data:
            method(self, bottom, top)
        else:
            run_by_hand(self, MethodType(method, self), bottom, top)

    return Forward_cpu


class AliasLayer(OpsLayer):
    """Its tops share the bottom's memory, as in Caffe: writing one writes them all."""

    aliases_bottom = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        if self.aliases_bottom:
            for blob in top:
                blob.ShareData(bottom[0])
