"""Runs an unedited script with caffe_lite in the places of `caffe` and of OpenCV's Caffe loader."""

import importlib.util
import multiprocessing.spawn
import os
import runpy
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from caffe_lite.compat.alias import register_as_caffe


class _OpenCVWatcher:
    """Patches cv2 as soon as the script imports it, which it may never do."""

    def __init__(self, force: bool) -> None:
        self.force, self.busy = force, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "cv2" or self.busy:  # the package imports its compiled half under the same name
            return None
        self.busy = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.busy = False
        if spec is not None:
            self.loader: Any = spec.loader
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: Any) -> Any:
        return self.loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self.loader  # type: ignore[union-attr]
        self.busy = True
        try:
            self.loader.exec_module(module)
        finally:
            self.busy = False
        sys.meta_path.remove(self)
        if hasattr(sys.modules["cv2"], "dnn"):
            from caffe_lite.dnn import patch_cv2

            patch_cv2(force=self.force)


class _InChild:
    """Unpickling it calls `stand_in`. A spawned process does that before it imports the script."""

    def __init__(self, replace_opencv: bool) -> None:
        self.replace_opencv = replace_opencv

    def __reduce__(self) -> tuple[Any, ...]:
        return stand_in, (self.replace_opencv,)


def stand_in(replace_opencv: bool) -> None:
    """Prepare this process, and those that multiprocessing starts from it."""
    register_as_caffe()
    sys.meta_path.insert(0, _OpenCVWatcher(replace_opencv))
    describe = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**describe(name), "caffe": _InChild(replace_opencv)}


def main(replace_opencv: bool) -> None:
    """To be called from `python -c`, with the script and its arguments after the code."""
    del sys.argv[0]
    script = sys.argv[0]
    if sys.path[0] == "":  # Python puts the script's folder here
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    stand_in(replace_opencv)
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy", "pkgutil"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)
