"""Runs an unedited script with caffe_lite in the places of `caffe` and of OpenCV's Caffe loader."""

import functools
import json
import os
import runpy
import sys
from types import ModuleType
from typing import Any

from caffe_lite.compat.alias import register_as_caffe
from caffe_lite.compat.import_hooks import after_import
from caffe_lite.scripts import removed, tracebacks
from caffe_lite.scripts.python2 import loader
from caffe_lite.scripts.python2.translation import Translator

_SETTINGS = "CAFFE_LITE_RUN"  # the variable that takes the arguments of `stand_in` to child processes
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")

_translator: Translator | None = None


class _InChild:
    """Unpickling it calls `stand_in`. A process that multiprocessing spawns does that, whatever its environment."""

    def __init__(self, *settings: Any) -> None:
        self.settings = settings

    def __reduce__(self) -> tuple[Any, ...]:
        return stand_in, self.settings


def _patch_opencv(force: bool, cv2: ModuleType) -> None:
    if hasattr(cv2, "dnn"):
        from caffe_lite.dnn import patch_cv2

        patch_cv2(force=force)


def _reach_workers(settings: _InChild, spawn: Any) -> None:
    describe = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: {**describe(name), "caffe": settings}


def _put_first(variable: str, folder: str) -> None:
    others = [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry and entry != folder]
    os.environ[variable] = os.pathsep.join([folder, *others])


def stand_in(replace_opencv: bool, python_2: bool | None = None) -> Translator:
    """Prepare this process, and the Pythons that it starts. Only the first call in a process does anything."""
    global _translator
    if _translator is not None:
        return _translator
    _translator = Translator(python_2)
    register_as_caffe()
    loader.install(_translator)
    tracebacks.install(_translator.versions)
    removed.restore()
    after_import("cv2", functools.partial(_patch_opencv, replace_opencv))
    after_import("multiprocessing.spawn", functools.partial(_reach_workers, _InChild(replace_opencv, python_2)))
    os.environ[_SETTINGS] = json.dumps([replace_opencv, python_2])
    _put_first("PYTHONPATH", _STARTUP)
    _put_first("PATH", os.path.dirname(sys.executable))  # for a script that starts `python` by name
    return _translator


def stand_in_as_parent() -> None:
    if _SETTINGS in os.environ:
        stand_in(*json.loads(os.environ[_SETTINGS]))


def unprepared_environment() -> dict[str, str]:
    """For a Python that is to get settings of its own, though a prepared one starts it."""
    return {name: value for name, value in os.environ.items() if name != _SETTINGS}


def main(search_path: list[str], replace_opencv: bool, python_2: bool | None, is_module: bool) -> None:
    """To be called from `python -c`, with the script or module and its arguments after the code.

    `search_path` is `sys.path` as that Python began with it.
    """
    del sys.argv[0]
    target = sys.argv[0]
    stand_in(replace_opencv, python_2)
    sys.path[:] = search_path
    if sys.path[0] == "":
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    if is_module:
        sys.argv[0] = "-m"
        for name in "main", "search_path", "sys":  # the module gets the namespace of that code
            del vars(sys.modules["__main__"])[name]
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]  # what `python -m` calls
    else:
        runpy.run_path(target, run_name="__main__")
