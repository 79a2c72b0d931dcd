"""What scripts used of `imp`, which Python 3.12 removed."""

import importlib.util
import sys
from importlib import reload as reload
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

new_module = ModuleType


def load_source(name: str, pathname: str, file: object = None) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, pathname, loader=SourceFileLoader(name, pathname))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
