"""The generator behind fillers, Dropout and shuffling."""

import os

import numpy as np

from caffe_lite.support.imports import import_whole

_generator: "np.random.Generator | None" = None


def seeded(seed: int | None) -> "np.random.Generator":
    import_whole("numpy.random")
    return np.random.default_rng(seed)


def generator() -> "np.random.Generator":
    global _generator
    if _generator is None:
        _generator = seeded(None)
    return _generator


def new_seed() -> int:
    """A seed for values that are drawn later. Until a seed is set, this spares the import of numpy.random."""
    return int.from_bytes(os.urandom(8) if _generator is None else _generator.bytes(8), "little")


def set_random_seed(seed: int) -> None:
    """Make fillers, Dropout and shuffling repeatable. NumPy's global generator is left alone."""
    global _generator
    _generator = seeded(seed)
