"""Has Python's own machinery load the user's scripts and modules through a Translator."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from caffe_lite.scripts.ownership import is_users
from caffe_lite.scripts.python2.translation import Translation, Translator

# A frame takes its builtins when it starts, and `runpy` makes the namespace itself. So this runs first.
_HAND_OVER = compile("__loader__.run(globals())", __file__, "exec")


class _ModuleLoader(SourceFileLoader):
    """Bytecode is neither read nor written for a file that is translated."""

    def __init__(self, name: str, path: str, translator: Translator) -> None:
        super().__init__(name, path)
        self._translator = translator
        self._translation: Translation | None = None

    def get_code(self, fullname: str) -> CodeType | None:
        is_script = sys.argv[0] == "-m"  # as it is while Python looks for the module to run
        self._translation = self._translator.translate(self.get_data(self.path), self.path, is_script)
        return super().get_code(fullname) if self._translation is None else _HAND_OVER

    def run(self, namespace: dict[str, Any]) -> None:
        assert self._translation is not None
        self._translation.run(namespace)


class _ModuleFinder:
    def __init__(self, translator: Translator) -> None:
        self._translator = translator

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and type(spec.loader) is SourceFileLoader and is_users(spec.loader.path):
            spec.loader = _ModuleLoader(name, spec.loader.path, self._translator)
        return spec


class _ScriptImporter:
    """Python runs a script that a path hook claims as it runs an archive: by importing `__main__` from it."""

    def __init__(self, path: str, translation: Translation) -> None:
        self._path = path
        self._translation = translation

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self._path) if name == "__main__" else None  # type: ignore[arg-type]

    def get_code(self, name: str) -> CodeType:
        return _HAND_OVER

    def exec_module(self, module: object) -> None:
        """Python asks that a loader have this."""

    def run(self, namespace: dict[str, Any]) -> None:
        """As a plain script."""
        sys.path[sys.path.index(self._path)] = os.path.dirname(os.path.realpath(self._path))
        namespace.update(__spec__=None, __package__=None, __loader__=SourceFileLoader("__main__", self._path))
        self._translation.run(namespace)


def install(translator: Translator) -> None:
    def claim_script(path: str) -> _ScriptImporter:
        translation = None
        if os.path.isfile(path) and path not in sys.path:
            translation = translator.translate(Path(path).read_bytes(), path, is_script=True)
        if translation is None:
            raise ImportError("not a script to translate")
        return _ScriptImporter(path, translation)

    sys.path_hooks.append(claim_script)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _ModuleFinder(translator))
