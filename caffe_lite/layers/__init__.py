"""The built-in layers, one layer or small family a file.

This package is also pycaffe's `L`: any other capitalised name is a NetSpec builder, as in `L.Convolution(...)`.
"""

import importlib
import pkgutil
from typing import Any

from caffe_lite.layer import Layer

for _module in pkgutil.iter_modules(__path__):
    for _name, _value in vars(importlib.import_module(f"{__name__}.{_module.name}")).items():
        if isinstance(_value, type) and issubclass(_value, Layer):
            globals()[_name] = _value


def __getattr__(name: str) -> Any:
    if not name[:1].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from caffe_lite.net_spec import layers

    return getattr(layers, name)
