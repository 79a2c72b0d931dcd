"""What a stage's graphs depend on besides shapes and options: its layers' settings and weights, and its wiring."""

import copy
from collections.abc import Sequence
from operator import attrgetter, methodcaller
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob, Size
from caffe_lite.core.storage import Clock
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer
from caffe_lite.support.shapes import Shape

_tick = attrgetter("tick")
_layers_are_out = attrgetter("layers_are_out")
_serialised = methodcaller("SerializeToString")


class _Parameter(NamedTuple):
    blob: Blob
    sized: Size
    shape: Shape  # as its layer declared it
    frozen: Weights

    def is_unchanged(self) -> bool:
        return self.blob.sized == self.sized and self.blob.storage.freeze(self.shape) is self.frozen


class Revision:
    """The layers at one moment. Every pass asks `is_current`, which compares only what may have changed."""

    def __init__(self, layers: Sequence[Layer], blobs: Sequence[Blob], clock: Clock) -> None:
        """`clock` is for the layers and storages that have none yet."""
        owned = [blob for layer in layers for blob in layer.blobs]
        self._layers = layers
        self._blobs = [*blobs, *owned]
        self._storages = [blob.storage for blob in self._blobs]
        clocks = {vars(layer).setdefault("settings_clock", clock) for layer in layers}
        self._clocks = list(clocks | {storage.clock_or(clock) for storage in self._storages})
        ticks = list(map(_tick, self._clocks))
        self._versions = [layer.settings_version for layer in layers]
        self.editables = _Editables(layers, list(clocks))
        shapes = [shape for layer in layers for shape in layer.parameter_shapes()]
        self._parameters = [
            _Parameter(blob, blob.sized, shape, blob.storage.freeze(shape)) for blob, shape in zip(owned, shapes)
        ]
        self.weights = {blob: frozen.reshaped(shape) for blob, _, shape, frozen in self._parameters}
        self._checked = ticks, _not_frozen(self._parameters)

    def was_loaded_after(self, moment: int) -> bool:
        """Whether weights were loaded into its net, or into one that it shares them with."""
        return any(clock.loaded_at > moment for clock in self._clocks)

    def is_current(self) -> bool:
        ticks = list(map(_tick, self._clocks))
        checked_ticks, doubtful = self._checked
        if ticks != checked_ticks:
            if [layer.settings_version for layer in self._layers] != self._versions:
                return False
            if [blob.storage for blob in self._blobs] != self._storages:
                return False
            doubtful = self._parameters
        if doubtful and not all(map(_Parameter.is_unchanged, doubtful)):
            return False
        self._checked = ticks, doubtful and _not_frozen(doubtful)
        return self.editables.are_unchanged()


def _not_frozen(parameters: list[_Parameter]) -> list[_Parameter]:
    """Those that can change without a tick, since a view of them may be out."""
    return [parameter for parameter in parameters if parameter.blob.storage.state is not parameter.frozen]


class _Editables:
    """The settings that can be edited in place, which no clock tells: classes, containers, arrays and messages."""

    def __init__(self, layers: Sequence[Layer], clocks: list[Clock]) -> None:
        self._clocks = clocks
        self._users = [layer for layer in layers if not layer.is_built_in()]
        classes = {base for kind in set(map(type, layers)) for base in kind.__mro__[: kind.__mro__.index(Layer)]}
        settings = [value for layer in layers for value in vars(layer).values()]
        containers = [value for value in settings if isinstance(value, (list, dict, set)) and (value or self._users)]
        self._classes = list(map(vars, classes))
        self._containers = containers
        self._arrays = [value for value in settings if isinstance(value, np.ndarray)]
        readers = [layer for layer in layers if not layer.reads_param_once]
        self._params = [layer.layer_param for layer in readers for _ in layer.parameters]
        self._fields = [field for layer in readers for field in layer.parameters]
        self._blocks = list(map(getattr, self._params, self._fields))  # holding them makes the next look-up fast
        self._accept()

    def accept_notes(self) -> None:
        """After a recording, in which a user's layer may have noted things in a container of its own."""
        if self._users:
            self._accept()

    def _accept(self) -> None:
        self._class_copies = list(map(dict, self._classes))
        self._copies = list(map(copy.copy, self._containers))
        self._contents = self._read_contents()

    def _read_contents(self) -> list[bytes]:
        contents = list(map(_serialised, map(getattr, self._params, self._fields)))
        if self._users or self._arrays:
            contents += [layer.layer_param.SerializeToString() for layer in self._users]
            contents += [array.tobytes() for array in self._arrays]
        return contents

    def are_unchanged(self) -> bool:
        try:
            if self._classes != self._class_copies:
                return False
            if not any(map(_layers_are_out, self._clocks)):
                return True
            return self._containers == self._copies and self._read_contents() == self._contents
        except ValueError:  # an array has taken another's place in a container
            return False
