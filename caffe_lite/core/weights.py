"""A parameter's values at one moment, with the packed forms that kernels have made of them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Form = TypeVar("Form")

_WORTH_DROPPING = 1 << 14  # values


class Weights:
    """Never changes: editing a parameter makes a new Weights, so a recorded pass can rely on the old one."""

    def __init__(self, array: np.ndarray) -> None:
        self.shape: tuple[int, ...] = array.shape
        self._original: np.ndarray | Callable[[], np.ndarray] = np.require(array, np.float32, "C")
        self._forms: dict[Hashable, Any] = {}

    @property
    def array(self) -> np.ndarray:
        original = self._original
        return original if isinstance(original, np.ndarray) else original().reshape(self.shape)

    def derive(self, key: Hashable, make: Callable[[np.ndarray], Form]) -> Form:
        """`make(self.array)`, computed once for each key."""
        if key not in self._forms:
            self._forms[key] = make(self.array)
        return self._forms[key]

    def rearranged(self, key: Hashable, arrange: Callable[[np.ndarray], np.ndarray]) -> "Weights":
        return self.derive(key, lambda array: Weights(arrange(array)))

    def reshaped(self, shape: tuple[int, ...]) -> "Weights":
        return self if shape == self.shape else self.rearranged(shape, lambda array: array.reshape(shape))

    def drop_original(self, rebuild: Callable[[], np.ndarray]) -> None:
        """Hold large weights once: `rebuild` recovers them, bit for bit, from a packed form."""
        if isinstance(self._original, np.ndarray) and self._original.size >= _WORTH_DROPPING:
            self._original = rebuild
