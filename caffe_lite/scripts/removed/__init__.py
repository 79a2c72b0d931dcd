"""Names that libraries have removed since Caffe's years, put back for the user's own files."""

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from caffe_lite.compat.import_hooks import Forwarder, after_import
from caffe_lite.scripts import notice
from caffe_lite.scripts.ownership import is_users
from caffe_lite.scripts.removed import libraries, standard_library

Names = Callable[[Any], Mapping[str, Any]]  # from a module to what it has lost

_NAMES: dict[str, Names] = {**libraries.NAMES, **standard_library.NAMES}
_MODULES = {
    "scipy.misc": f"{__name__}.scipy_misc",
    "imp": f"{__name__}.imp",
    **{name: f"PIL.{name}" for name in ("Image", "ImageDraw", "ImageFont", "ImageOps", "ImageFilter", "ImageEnhance")},
}
_CYTHON_MODULES = "cpu_nms", "gpu_nms", "cython_nms", "cython_bbox"


def lost_names(module: str) -> dict[str, Any]:
    return dict(_NAMES[module](importlib.import_module(module)))


def _is_users_frame(frame: FrameType) -> bool:
    """Rewritten code has our own look some methods up for it."""
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("caffe_lite.scripts.python2."):
        frame = frame.f_back
    return is_users(frame.f_code.co_filename)


def _add_names(module: ModuleType) -> None:
    """Installed packages do not see them, since some tell a library's version by what it has."""
    own = vars(module).get("__getattr__")

    def find(name: str) -> Any:
        if not name.startswith("_") and _is_users_frame(sys._getframe(1)):
            lost = _NAMES[module.__name__](module)
            if name in lost:
                notice.restored(f"{module.__name__}.{name}")
                return lost[name]
        if own is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}", name=name, obj=module)
        return own(name)

    vars(module)["__getattr__"] = find


class _RemovedModuleFinder:
    """Goes last in `sys.meta_path`, so it is asked only for modules that do not exist."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return Forwarder(_MODULES[name]).spec(name) if name in _MODULES else None


class _CythonModuleFinder:
    """For Fast R-CNN and its descendants, whose box functions must be compiled, and no longer can be."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        stem = name.rpartition(".")[2]
        if stem not in _CYTHON_MODULES:
            return None
        found = PathFinder.find_spec(name, path)
        if found is not None and not str(found.origin).endswith(f"{stem}.so"):  # Python 2's builds name no version
            return None
        notice.restored(name)
        return Forwarder(f"{__name__}.cython_boxes").spec(name)


def _fill_scipy_misc(module: ModuleType) -> None:
    ours = importlib.import_module(_MODULES["scipy.misc"])
    vars(module).update({name: getattr(ours, name) for name in ours.__all__}, __all__=ours.__all__)


def restore() -> None:
    """Nothing is imported for this: each library is attended to when the script imports it."""
    sys.meta_path.append(_RemovedModuleFinder)
    sys.meta_path.insert(0, _CythonModuleFinder)
    for name in _NAMES:
        after_import(name, _add_names)
    for name, repair in {**libraries.REPAIRS, **standard_library.REPAIRS, "scipy.misc": _fill_scipy_misc}.items():
        after_import(name, repair)
