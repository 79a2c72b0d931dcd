"""The accelerated subclasses. Each holds what is particular to its layer: a mask bit, and rules for bypassing."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
