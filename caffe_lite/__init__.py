"""Run Caffe models with Caffe's answers, on tuned CPU kernels or OpenCL: `import caffe_lite as caffe`."""

import importlib
from typing import Any

from caffe_lite._version import __version__ as __version__
from caffe_lite.support.collector import collector_paused, count_all_as_old


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext caffe_lite`."""
    from caffe_lite.scripts.notebook import prepare

    prepare(shell)


# Everything is imported on first use, so that the command line starts at once. __init__.pyi serves type checkers.
_SUBMODULES = {
    "_caffe",
    "acl",
    "classifier",
    "coord_map",
    "detector",
    "dnn",
    "draw",
    "io",
    "layers",
    "net_spec",
    "ops",
    "proto",
    "pycaffe",
}
_HOMES = {
    "acl": ["set_device", "set_mode_cpu", "set_mode_gpu"],
    "compat.alias": ["register_as_caffe"],
    "blob": ["Blob"],
    "classifier": ["Classifier"],
    "detector": ["Detector"],
    "compat.diagnostics": ["Timer", "init_log", "log", "set_logging_disabled"],
    "errors": ["CaffeError", "CaffeWarning", "DeviceError"],
    "layer": ["Layer"],
    "layers.base": ["OpsLayer"],
    "net": ["Net"],
    "net_spec": ["NetSpec", "params", "to_proto"],
    "proto.caffe_pb2": ["TEST", "TRAIN"],
    "acl.catalogue": ["create_layer", "layer_type_list", "register_layer"],
    "core.options": ["get_num_threads", "get_precision", "set_num_threads", "set_precision"],
    "core.randomness": ["set_random_seed"],
    "compat.training": [
        *("SGDSolver", "NesterovSolver", "AdaGradSolver", "RMSPropSolver", "AdaDeltaSolver", "AdamSolver", "NCCL"),
        *("get_solver", "has_nccl", "set_multiprocess"),
        *("solver_count", "set_solver_count", "solver_rank", "set_solver_rank"),
    ],
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}

__all__ = sorted([*_MODULE_OF, "io", "layers", "classifier", "detector", "net_spec", "proto", "pycaffe"])


@collector_paused()
def _imported(module: str) -> Any:
    imported = importlib.import_module(f"caffe_lite.{module}")
    count_all_as_old()
    return imported


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return _imported(name)
    if name in _MODULE_OF:
        return globals().setdefault(name, getattr(_imported(_MODULE_OF[name]), name))
    raise AttributeError(f"module 'caffe_lite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_MODULE_OF})
