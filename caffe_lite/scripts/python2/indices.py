"""Until 4.5.3 OpenCV gave a list of indices as a column. These can be read as that, or as today's flat array."""

from collections.abc import Iterator
from typing import Any

import numpy as np


class _Index(np.int32):
    """Also a row that holds itself."""

    def __getitem__(self, position: Any) -> Any:
        return np.array([self])[position]


class Indices(np.ndarray):
    def __getitem__(self, key: Any) -> Any:
        is_column = self.ndim == 1 and type(key) is tuple and len(key) == 2 and type(key[1]) is int
        item = np.asarray(self)[:, None][key] if is_column else super().__getitem__(key)
        return _Index(item) if type(item) is np.int32 else item

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Arithmetic and reductions give plain results."""
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
