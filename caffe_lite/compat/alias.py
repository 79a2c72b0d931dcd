"""Makes `import caffe` give caffe_lite, in this process only."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec

from caffe_lite.compat.import_hooks import Forwarder

_MODEL_LIBS = (
    "caffe.model_libs is the part of SSD's fork of Caffe that writes prototxts for training, and caffe_lite lacks it. "
    "A script that only runs a model does not need that import. For one that writes a prototxt, put SSD's "
    "python/caffe/model_libs.py beside the script, and import it as model_libs"
)


class _SubmoduleFinder:
    """Answers `caffe.x` with the very module `caffe_lite.x`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in ("caffe.model_libs", "caffe_lite.model_libs"):  # `from caffe import` asks for the second
            raise ImportError(_MODEL_LIBS, name=name)
        if not name.startswith("caffe.") or sys.modules.get("caffe") is not sys.modules["caffe_lite"]:
            return None
        real_name = "caffe_lite" + name.removeprefix("caffe")
        real = importlib.util.find_spec(real_name)
        if real is None:
            return None
        return Forwarder(real_name).spec(name, is_package=real.submodule_search_locations is not None)


def register_as_caffe() -> bool:
    """Have `import caffe` and `import caffe.anything` give caffe_lite's modules.

    Return False, and change nothing, if another `caffe` is already imported.
    """
    package = sys.modules["caffe_lite"]
    if sys.modules.setdefault("caffe", package) is not package:
        return False
    for name, module in sys.modules.copy().items():
        if name.startswith("caffe_lite."):
            sys.modules["caffe" + name.removeprefix("caffe_lite")] = module
    if _SubmoduleFinder not in sys.meta_path:
        sys.meta_path.insert(0, _SubmoduleFinder)
    return True
