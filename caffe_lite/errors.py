"""What caffe_lite raises and warns, and helpers for messages that name the cause."""

import importlib
import sys
from collections.abc import Iterable
from types import ModuleType

from caffe_lite.support.interrupts import uninterrupted


class CaffeError(RuntimeError):
    """A model, a setting or an input that cannot be used."""


class LayerError(CaffeError):
    """An error whose message already names its layer."""


class DeviceError(CaffeError):
    """The OpenCL device could not build, hold or run something."""

    layer: int | None = None  # the position in its net of the layer to blame, if one is


class CaffeWarning(UserWarning):
    """The work goes on, but perhaps not as the user meant."""


def with_title(error: CaffeError, title: str) -> CaffeError:
    """The error with a layer's title in its message. Subclasses of CaffeError pass as they are."""
    return LayerError(f"{title}: {error}") if type(error) is CaffeError else error


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to append to a message, naming the nearest known word; empty if none is near."""
    import difflib

    spellings = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""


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
