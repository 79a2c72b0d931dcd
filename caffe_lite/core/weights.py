"""A parameter's values at one moment, and the packed forms that kernels have made of them."""

import math
import weakref
import zlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Form = TypeVar("Form")

_WORTH_DROPPING = 1 << 14  # values; smaller weights are not worth rebuilding


class Weights:
    """Never changes: editing a parameter makes a new Weights, so a plan can rely on the old one."""

    __slots__ = ("__weakref__", "_checksum", "_forms", "_original", "shape")

    def __init__(self, array: np.ndarray) -> None:
        self.shape: tuple[int, ...] = array.shape
        self._original: np.ndarray | Callable[[], np.ndarray] = np.asarray(array, np.float32, "C")
        self._forms: dict[Hashable, weakref.ref[Any]] = {}
        self._checksum: int | None = None

    @property
    def array(self) -> np.ndarray:
        original = self._original
        return original if isinstance(original, np.ndarray) else original().reshape(self.shape)

    @property
    def nbytes(self) -> int:
        return 4 * math.prod(self.shape)

    @property
    def checksum(self) -> int:
        if self._checksum is None:
            self._checksum = zlib.crc32(self.array.reshape(-1).data)
        return self._checksum

    def derive(self, make: Callable[..., Form], *arguments: Hashable) -> Form:
        """`make(self, *arguments)`, which is shared for as long as some plan holds it.

        The key is the call itself, so two layouts cannot be mistaken for each other.
        """
        reference = self._forms.get((make, arguments))
        form = reference() if reference else None
        if form is None:
            form = make(self, *arguments)
            self._forms[make, arguments] = weakref.ref(form)
        return form

    def rearranged(self, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> "Weights":
        """The weights `arrange(self.array, *arguments)`."""
        return self.derive(_rearrange, arrange, *arguments)

    def reshaped(self, shape: tuple[int, ...]) -> "Weights":
        return self if shape == self.shape else self.rearranged(_first_values, shape)

    def drop_original(self, rebuild: Callable[[], np.ndarray]) -> None:
        """Hold large weights once: `rebuild` recovers them, bit for bit, from a packed form."""
        if isinstance(self._original, np.ndarray) and math.prod(self.shape) >= _WORTH_DROPPING:
            self._original = rebuild


def _rearrange(weights: Weights, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> Weights:
    return Weights(arrange(weights.array, *arguments))


def _first_values(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return array.reshape(-1)[: math.prod(shape)].reshape(shape)
