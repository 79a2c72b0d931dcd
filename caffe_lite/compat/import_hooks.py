"""Hooks into a script's imports: a module under another name, and an action on one that may never be imported."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], object]


class Forwarder:
    """A loader that gives an existing module under another name. Python's own would load a second copy."""

    def __init__(self, real_name: str) -> None:
        self.real_name = real_name

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes a placeholder."""

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = importlib.import_module(self.real_name)

    def spec(self, name: str, is_package: bool = False) -> ModuleSpec:
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]


class _ActingLoader:
    """Loads a module as its own loader would, and then acts on it."""

    def __init__(self, loader: Any, act: Action) -> None:
        self._loader = loader
        self._act = act

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._act(module)


class _Watcher:
    def __init__(self, name: str, action: Action) -> None:
        self.name = name
        self.action = action
        self.is_busy = False  # OpenCV's package imports its compiled half under its own name

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self.name or self.is_busy:
            return None
        spec: Any = self._while_busy(importlib.util.find_spec, name)
        if spec is not None and spec.loader is not None:
            spec.loader = _ActingLoader(spec.loader, self._load_and_act)
        return spec

    def _load_and_act(self, module: Any) -> None:
        self._while_busy(module.__loader__.exec_module, module)
        self.is_busy = True  # for good
        self.action(sys.modules[self.name])

    def _while_busy(self, work: Callable[[Any], object], argument: object) -> object:
        self.is_busy = True
        try:
            return work(argument)
        finally:
            self.is_busy = False


def after_import(name: str, action: Action) -> None:
    """Call `action(module)` once the module is imported: at once, if it already is."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, action))
