"""The built-in layers, one layer or small family a file.

This package is also pycaffe's `L`: any other capitalised name is a NetSpec builder, as in `L.Convolution(...)`.
"""

import importlib
from typing import Any

from caffe_lite.layers.index import MODULES


def __getattr__(name: str) -> Any:
    if name in MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if not name[:1].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from caffe_lite.net_spec import layers

    return getattr(layers, name)
