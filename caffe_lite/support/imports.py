"""Imports of other people's packages, on first use."""

import importlib
import sys
from types import ModuleType

from caffe_lite.errors import CaffeError
from caffe_lite.support.interrupts import uninterrupted

# What each extra of setup.cfg installs. caffe_lite is not on PyPI, so pip could not find "caffe_lite[extra]".
_PACKAGES = {
    "dask": '"dask[distributed]"',
    "draw": "pydot",
    "hdf5": "h5py",
    "lmdb": "lmdb",
    "onnx": "onnx onnxruntime",
    "scipy": "scipy",
    "video": "av",
}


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
        advice = f'pip install {_PACKAGES[extra]}, or pip install ".[{extra}]" in a clone of caffe_lite'
        raise CaffeError(f"this needs {module}: {advice}") from error
