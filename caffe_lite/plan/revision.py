"""What a stage's graphs depend on besides shapes and options: its layers' settings and weights, and its wiring."""

import copy
from collections.abc import Sequence
from operator import attrgetter, methodcaller
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.moments import Edits
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer
from caffe_lite.support.shapes import Shape, Size

_serialised = methodcaller("SerializeToString")
_latest, _are_all_noted = attrgetter("latest"), attrgetter("are_all_noted")


class _Parameter(NamedTuple):
    blob: Blob
    sized: Size
    shape: Shape  # as its layer declared it
    frozen: Weights

    def is_unchanged(self) -> bool:
        return self.blob.sized == self.sized and self.blob.storage.freeze(self.shape) is self.frozen


class _Checked(NamedTuple):
    latest_edits: list[int]
    lent: list[_Parameter]  # those that can change unnoticed, since a view of them may be out


class Revision:
    """The layers at one moment. Every pass asks `is_current`, which compares only what may have changed."""

    def __init__(self, layers: Sequence[Layer], blobs: Sequence[Blob], edits: Edits) -> None:
        """`edits` is for the layers and storages that have none yet. Those that are shared may have another net's."""
        owned = [blob for layer in layers for blob in layer.blobs]
        self._layers = layers
        self._blobs = [*blobs, *owned]
        self._storages = [blob.storage for blob in self._blobs]
        of_layers = {vars(layer).setdefault("settings_edits", edits) for layer in layers}
        self._edits = list(of_layers | {storage.noted_in(edits) for storage in self._storages})
        latest_edits = [each.latest for each in self._edits]
        self._versions = [layer.settings_version for layer in layers]
        self.editables = _Editables(layers)
        shapes = [shape for layer in layers for shape in layer.parameter_shapes()]
        self._parameters = [
            _Parameter(blob, blob.sized, shape, blob.storage.freeze(shape)) for blob, shape in zip(owned, shapes)
        ]
        self.weights = {each.blob: each.frozen.reshaped(each.shape) for each in self._parameters}
        self._checked = _Checked(latest_edits, _lent(self._parameters))

    def was_loaded_after(self, moment: int) -> bool:
        """Whether weights were loaded into its layers, through their net or one that shares them."""
        return any(edits.latest_load > moment for edits in self._edits)

    def is_current(self) -> bool:
        latest_edits = list(map(_latest, self._edits))
        checked_edits, doubtful = self._checked
        if latest_edits != checked_edits:
            if [layer.settings_version for layer in self._layers] != self._versions:
                return False
            if [blob.storage for blob in self._blobs] != self._storages:
                return False
            doubtful = self._parameters
        if doubtful or latest_edits != checked_edits:
            if not all(parameter.is_unchanged() for parameter in doubtful):
                return False
            self._checked = _Checked(latest_edits, _lent(doubtful))
        return all(map(_are_all_noted, self._edits)) or self.editables.are_unchanged()


def _lent(parameters: list[_Parameter]) -> list[_Parameter]:
    return [parameter for parameter in parameters if parameter.blob.storage.state is not parameter.frozen]


class _Editables:
    """The settings that can be edited in place, which nothing notes: classes, containers, arrays and messages."""

    def __init__(self, layers: Sequence[Layer]) -> None:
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
        have_their_items = _are_equal(self._classes, self._class_copies) and _are_equal(self._containers, self._copies)
        return have_their_items and self._read_contents() == self._contents


def _are_equal(containers: object, copies: object) -> bool:
    try:
        return containers == copies
    except ValueError:  # an array has taken another's place in one
        return False
