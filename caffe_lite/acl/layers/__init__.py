"""The accelerated subclasses, each in a file of the same name as its plain layer's.

A subclass holds what is particular to its layer: a mask bit, and rules for bypassing.
"""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

from caffe_lite.layers.index import TYPES


@functools.cache
def load(module: str) -> ModuleType:
    """Register the layers of layers/<module>.py, with their accelerated subclasses if they have any."""
    accelerated = f"{__name__}.{module}"
    return importlib.import_module(
        accelerated if importlib.util.find_spec(accelerated) else f"caffe_lite.layers.{module}"
    )


def load_all() -> list[ModuleType]:
    return list(map(load, TYPES))


def __getattr__(name: str) -> Any:
    for module in load_all() if name.startswith("ACL") else ():
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
