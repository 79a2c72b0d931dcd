"""Makes `import caffe` give caffe_lite, in this process only."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import caffe_lite


class _SubmoduleFinder:
    """Answers `caffe.x` with the very module `caffe_lite.x`. Python's own finder would load a second copy."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("caffe.") or sys.modules.get("caffe") is not caffe_lite:
            return None
        real = importlib.util.find_spec(_real_name(name))
        if real is None:
            return None
        return ModuleSpec(name, cls, is_package=real.submodule_search_locations is not None)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Python makes a placeholder."""

    @staticmethod
    def exec_module(placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = importlib.import_module(_real_name(placeholder.__name__))


def _real_name(alias: str) -> str:
    return "caffe_lite" + alias.removeprefix("caffe")


def register_as_caffe() -> bool:
    """Have `import caffe` and `import caffe.anything` give caffe_lite's modules.

    Return False, and change nothing, if another `caffe` is already imported.
    """
    if sys.modules.setdefault("caffe", caffe_lite) is not caffe_lite:
        return False
    for name, module in sys.modules.copy().items():
        if name.startswith("caffe_lite."):
            sys.modules["caffe" + name.removeprefix("caffe_lite")] = module
    if _SubmoduleFinder not in sys.meta_path:
        sys.meta_path.insert(0, _SubmoduleFinder)
    return True
