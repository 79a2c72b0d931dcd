"""Layers of type "Python": a user's class with `setup`, `reshape`, `forward` and perhaps `backward`."""

import enum
import importlib
import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from caffe_lite.blob import BlobVec
from caffe_lite.compat.alias import register_as_caffe
from caffe_lite.core.options import PYTHON_LAYERS_VARIABLE, allows_python_layers
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeWarning, LayerError, PythonLayerRefused, did_you_mean
from caffe_lite.layer import Blobs, Layer, Placement
from caffe_lite.proto import caffe_pb2

_FASTER_RCNN_PROPOSAL = ("rpn.proposal_layer", "ProposalLayer")


class Phase(enum.IntEnum):
    """An integer, as in BVLC Caffe, that prints as its name: Faster R-CNN's layers look up `cfg[str(self.phase)]`."""

    TRAIN = caffe_pb2.TRAIN
    TEST = caffe_pb2.TEST

    def __str__(self) -> str:
        return self.name


class MissingModule(LayerError, ModuleNotFoundError):
    """Also what pycaffe raises."""


class MissingClass(LayerError, AttributeError):
    """Also what pycaffe raises."""


@register_layer("Python")
class PythonLayer(Layer):
    """Stands between the net and the user's object, whose attributes may therefore have any names."""

    parameters = ("python_param",)

    def __new__(cls, layer_param: caffe_pb2.LayerParameter) -> Any:
        """The built-in Proposal, in place of py-faster-rcnn's where that cannot or may not be imported."""
        if not allows_python_layers():
            return without_importing(layer_param)
        module = layer_param.python_param.module
        if _is_proposal(layer_param):
            register_as_caffe()
            try:
                importlib.import_module(module)
            except (ImportError, SyntaxError) as error:  # it is Python 2, and needs compiled extensions
                if not _is_absent(module, error):
                    message = f"{module} cannot be imported ({error}), so the built-in Proposal layer stands in"
                    warnings.warn(message, CaffeWarning, stacklevel=2)
                return without_importing(layer_param)
        return super().__new__(cls)

    def __init__(self, layer_param: caffe_pb2.LayerParameter) -> None:
        super().__init__(layer_param)
        self.user = self._instantiate(self._find_class())
        self.user.param_str = self.user.param_str_ = layer_param.python_param.param_str
        self.user.phase = Phase(self.phase)
        vars(self.user).setdefault("layer_param", layer_param)  # its __init__ need not have called Layer's
        if isinstance(own := vars(self.user).setdefault("blobs", self.blobs), BlobVec):
            self.blobs = own

    def _find_class(self) -> Any:
        module_name, class_name = self.layer_param.python_param.module, self.layer_param.python_param.layer
        if not class_name or not all(module_name.split(".")):
            raise self.error(f'python_param needs a module and a layer, found "{module_name}" and "{class_name}"')
        register_as_caffe()
        try:
            module = importlib.import_module(module_name)
        except ImportError as error:
            if not _is_absent(module_name, error):
                raise
            message = self.error(f'there is no module "{module_name}"; add its folder to PYTHONPATH or sys.path')
            raise MissingModule(str(message)) from None
        if not hasattr(module, class_name):
            advice = did_you_mean(class_name, vars(module))
            raise MissingClass(str(self.error(f'the module "{module_name}" has no "{class_name}"{advice}')))
        return getattr(module, class_name)

    def _instantiate(self, maker: Any) -> Any:
        """A prototxt may name any function on the path, so only a layer's class is called."""
        if not (isinstance(maker, type) and issubclass(maker, Layer)):
            name = self.layer_param.python_param.layer
            raise self.error(f'expected a class derived from caffe_lite.Layer, and "{name}" is none')
        return maker(self.layer_param) if inspect.signature(maker).parameters else maker()

    def exposed(self) -> Layer:
        return self.user  # type: ignore[no-any-return]

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.user.setup(bottom, top)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.user.reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        self._method("forward", "Forward_cpu")(bottom, top)

    def Forward_gpu(self, bottom: Blobs, top: Blobs) -> None:
        has_its_own = type(self.user).Forward_gpu is not Layer.Forward_gpu and not self.user.force_bypass_acl_path
        (self.user.Forward_gpu if has_its_own else self.Forward_cpu)(bottom, top)

    def Backward_cpu(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        self._method("backward", "Backward_cpu")(top, list(propagate_down), bottom)

    def _method(self, name: str, caffe_name: str) -> Any:
        if hasattr(self.user, name):
            return getattr(self.user, name)
        if getattr(type(self.user), caffe_name) is getattr(Layer, caffe_name):
            raise self.error(f"{name} is not implemented by the class {type(self.user).__name__}")
        return getattr(self.user, caffe_name)

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        return Placement("cpu", "it is a Python layer")


def without_importing(layer_param: caffe_pb2.LayerParameter) -> Layer:
    """The built-in layer that does this Python layer's work. Any other is refused."""
    if not _is_proposal(layer_param):
        module = layer_param.python_param.module
        refusal = f'Python layers are not allowed, and this one would import "{module}"'
        if not allows_python_layers():
            raise Layer(layer_param).error(f"{refusal}; {PYTHON_LAYERS_VARIABLE} forbids that")
        raise PythonLayerRefused(str(Layer(layer_param).error(refusal)))
    from caffe_lite.layers.proposal import proposal_for_python_layer

    return proposal_for_python_layer(layer_param)


def _is_proposal(layer_param: caffe_pb2.LayerParameter) -> bool:
    return (layer_param.python_param.module, layer_param.python_param.layer) == _FASTER_RCNN_PROPOSAL


def _is_absent(module: str, error: Exception) -> bool:
    """Whether the module itself, or its package, is missing, and not something that it imports."""
    return isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
