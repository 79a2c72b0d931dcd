"""The accelerated subclasses, each in a file of the same name as its plain layer's.

A subclass holds what is particular to its layer: a mask bit, and rules for bypassing.
"""

import functools
import importlib
import importlib.util
from types import ModuleType

from caffe_lite.layers.index import MODULES


@functools.cache
def load(module: str) -> ModuleType:
    """Register the layers of layers/<module>.py, with their accelerated subclasses if they have any."""
    accelerated = f"{__name__}.{module}"
    return importlib.import_module(
        accelerated if importlib.util.find_spec(accelerated) else f"caffe_lite.layers.{module}"
    )


def load_all() -> None:
    for module in MODULES:
        load(module)
