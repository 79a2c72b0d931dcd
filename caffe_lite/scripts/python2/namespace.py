"""The `__builtins__` of an old file. They are its own, so no other code sees Python 2's functions or modules."""

import builtins
import os
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from caffe_lite.scripts import notice
from caffe_lite.scripts.python2.modules import OLD_MODULES, RENAMED, exists, old_module
from caffe_lite.scripts.python2.old_builtins import CHANGED_BUILTINS, REMOVED_BUILTINS


def has_sibling(filename: str, module: str) -> bool:
    """Whether the file is in a package that has this module."""
    folder = os.path.dirname(filename)
    files = f"{module}.py", f"{module}.pyx", f"{module}/__init__.py"
    is_package = os.path.isfile(os.path.join(folder, "__init__.py"))
    return is_package and any(os.path.isfile(os.path.join(folder, file)) for file in files)


class OldBuiltins(dict[str, Any]):
    """For a file that keeps Python 3's meaning: the old `names` that it uses, where it would fail without them."""

    def __init__(self, names: frozenset[str], removed: Mapping[str, Any] = REMOVED_BUILTINS) -> None:
        super().__init__(vars(builtins))
        self["__import__"] = self._import
        self.names = names
        self.removed = removed

    def __missing__(self, name: str) -> Any:
        if name in self.names and name in self.removed:
            notice.restored(name)
            return self.removed[name]
        return vars(builtins)[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        is_statement = globals is not None and not isinstance(fromlist, list)  # compiled code passes a list
        if level or not is_statement:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        if globals.get("__package__") and self._means_sibling(top) and has_sibling(globals["__file__"], top):
            return builtins.__import__(name, globals, locals, fromlist or (), 1)
        if top in RENAMED and self._means_old_module(top) and not exists(top):
            notice.restored(top)
            return old_module(top)
        module = builtins.__import__(name, globals, locals, fromlist or (), 0)
        is_standard = module.__name__ in OLD_MODULES and module.__name__ not in RENAMED
        return old_module(top) if is_standard and self._means_old_module(top) else module

    def _means_sibling(self, module: str) -> bool:
        return module in self.names and not exists(module)

    def _means_old_module(self, module: str) -> bool:
        return module in self.names


class Python2Builtins(OldBuiltins):
    def __init__(self, imports_are_absolute: bool, removed: Mapping[str, Any]) -> None:
        super().__init__(frozenset(), removed)
        self.update({**removed, **CHANGED_BUILTINS})
        self.imports_are_absolute = imports_are_absolute

    def _means_sibling(self, module: str) -> bool:
        return not self.imports_are_absolute

    def _means_old_module(self, module: str) -> bool:
        return True
