"""Imports of other people's packages, on first use."""

import importlib
import sys
from types import ModuleType

from caffe_lite.errors import CaffeError
from caffe_lite.support.interrupts import uninterrupted


def import_whole(module: str) -> ModuleType:
    """Import a package that Ctrl-C must not leave half imported."""
    if module not in sys.modules:
        uninterrupted(importlib.import_module, module)
    return importlib.import_module(module)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_whole(module)
    except ImportError as error:
        raise CaffeError(f'this needs {module}: install the extra with pip install "caffe_lite[{extra}]"') from error
