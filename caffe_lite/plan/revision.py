"""What a stage's graphs depend on besides shapes and options: its layers' settings and weights."""

import copy
from collections.abc import Sequence
from operator import attrgetter, methodcaller

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer

_settings_version = attrgetter("settings_version")
_state = attrgetter("storage.state")
_debt = attrgetter("storage.debt")
_sized = attrgetter("sized")
_serialised = methodcaller("SerializeToString")


class Revision:
    """The layers at one moment. Every pass asks `is_current`, so that compares whole lists, without a Python loop."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._versions = list(map(_settings_version, layers))
        classes = {base for kind in set(map(type, layers)) for base in kind.__mro__ if issubclass(base, Layer)}
        settings = [value for layer in layers for value in vars(layer).values()]
        # What can be edited in place, which no version would tell.
        self._containers = [*map(vars, classes), *(value for value in settings if isinstance(value, list | dict | set))]
        self._arrays = [value for value in settings if isinstance(value, np.ndarray)]
        readers = [layer for layer in layers if not (layer.reads_param_once and layer.is_built_in())]
        self._params = [layer.layer_param for layer in readers for _ in layer.parameters]
        self._fields = [field for layer in readers for field in layer.parameters]
        self._blocks = list(map(getattr, self._params, self._fields))  # holding them makes the next look-up fast
        self._whole_params = [layer.layer_param for layer in readers if not layer.is_built_in()]
        self.has_users_layers = not all(layer.is_built_in() for layer in layers)
        self.accept_edits()

        self._parameters = [blob for layer in layers for blob in layer.blobs]
        self._sizes = list(map(_sized, self._parameters))
        self._shapes = [shape for layer in layers for shape in layer.parameter_shapes()]
        self._frozen = [blob.storage.freeze(shape) for blob, shape in zip(self._parameters, self._shapes)]
        shaped = map(Weights.reshaped, self._frozen, self._shapes)
        self.weights: dict[Blob, Weights] = dict(zip(self._parameters, shaped))

    def accept_edits(self) -> None:
        """Take the containers as they are now: for after a recording, in which a layer may have noted things there."""
        self._copies = [dict(part) if hasattr(part, "keys") else copy.copy(part) for part in self._containers]
        self._contents = self._read_contents()

    def _read_contents(self) -> list[bytes]:
        messages = *map(getattr, self._params, self._fields), *self._whole_params
        return [*map(_serialised, messages), *map(np.ndarray.tobytes, self._arrays)]

    def is_current(self) -> bool:
        return self._has_same_settings() and self._has_same_weights()

    def _has_same_settings(self) -> bool:
        try:
            return (
                list(map(_settings_version, self._layers)) == self._versions
                and self._containers == self._copies
                and self._read_contents() == self._contents
            )
        except ValueError:  # an array has taken another's place in a container
            return False

    def _has_same_weights(self) -> bool:
        parameters = self._parameters
        if list(map(_sized, parameters)) != self._sizes:
            return False
        if list(map(_state, parameters)) == self._frozen and not any(map(_debt, parameters)):
            return True
        return all(
            (blob.storage.state is frozen and not blob.storage.debt) or blob.storage.freeze(shape) is frozen
            for blob, shape, frozen in zip(parameters, self._shapes, self._frozen)
        )
