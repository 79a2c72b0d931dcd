"""Other names for modules: those that earlier releases used, which programs import and pickles mention."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "acl.bits": "core.masks",
    "acl.options": "acl.setters",
    "acl.opencl.counters": "ops.counters",
    "acl.profiling": "plan",
    "acl.profiling.report": "plan.profile",
    "alias": "compat.alias",
    "batches": "core.batches",
    "cache": "support.cache",
    "catalogue": "acl.catalogue",
    "checkpoint": "core.checkpoint",
    "diagnostics": "compat.diagnostics",
    "files": "support.files",
    "fillers": "core.fillers",
    "images": "formats.images",
    "launcher": "compat.launcher",
    "limits": "support.limits",
    "memory": "support.memory",
    "pickling": "core.pickling",
    "registry": "core.registry",
    "settings": "core.options",
    "training": "compat.training",
}
# The accelerated subclasses once stood in these modules. Their package has them all.
for _name in "aliases", "detection", "epilogues", "fork_layouts", "rearranging", "scaling", "upsampling", "windows":
    MOVED[f"acl.layers.{_name}"] = "acl.layers"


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


class MovedModuleFinder:
    """Goes last in `sys.meta_path`, so it is asked only for modules that do not exist."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != "caffe_lite" or module not in MOVED:
            return None
        return Forwarder(f"caffe_lite.{MOVED[module]}").spec(name)
