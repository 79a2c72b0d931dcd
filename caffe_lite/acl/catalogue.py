"""The registry with the built-in layers in it, which are loaded when they are first needed."""

import functools
from collections.abc import Callable, Mapping

from caffe_lite.acl import layers, operator
from caffe_lite.acl.operator import Accelerated, ACLOperator, subclass_of
from caffe_lite.core import registry
from caffe_lite.core.registry import AnyCreator, Creator
from caffe_lite.errors import CaffeError
from caffe_lite.formats.forks import advice_on_type
from caffe_lite.layer import Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.index import MODULE_OF
from caffe_lite.proto.caffe_pb2 import LayerParameter


def all_creators() -> dict[str, Creator]:
    layers.load_all()
    return registry.creators


def layer_type_list() -> list[str]:
    """The types that a prototxt can name, sorted."""
    return sorted(all_creators())


def origin_of(kind: str) -> str | None:
    """The Caffe or the forks that define a type, if it is a known one."""
    creator = all_creators().get(kind)
    return getattr(creator, "other_origins", {}).get(kind) or getattr(creator, "origin", None)


def register_layer(*types: str) -> Callable[[AnyCreator], AnyCreator]:
    """Decorate a Layer class, or a function from a LayerParameter to a Layer, to have nets build it for these types.

    A later registration replaces an earlier one.
    """

    def add(creator: AnyCreator) -> AnyCreator:
        all_creators().update(dict.fromkeys(types, creator))
        return creator

    return add


def accelerates(subclass: Accelerated) -> Accelerated:
    """Have the registry build this subclass wherever it would build the layer that is its last base."""
    layers.load_all()
    return operator.accelerates(subclass)


def creator_for(param: LayerParameter) -> Creator:
    if param.type in MODULE_OF:
        layers.load(MODULE_OF[param.type])
    if param.type not in registry.creators:
        advice = advice_on_type(param.type, layer_type_list())
        raise CaffeError(f'layer "{param.name}" has the unknown type "{param.type}"{advice}')
    return registry.creators[param.type]


def create_layer(param: LayerParameter) -> Layer:
    """The layer for a LayerParameter. Your own OpsLayer, or subclass of a built-in one, is accelerated too."""
    layer: Layer = creator_for(param)(param)
    if isinstance(layer, OpsLayer) and not isinstance(layer, ACLOperator) and not layer.is_built_in():
        layer.__class__ = _accelerated(type(layer))  # type: ignore[arg-type]
    return layer


def is_made_by_us(layer: Layer) -> bool:
    """Whether no user's class or function had a hand in building it, and so none can hold it."""
    return registry.is_built_in(registry.creators.get(layer.layer_param.type, type(layer)))


def layer_creator(allow_python_layers: bool, by_name: Mapping[str, Creator] | None = None) -> Creator:
    """`by_name` has creators for single layers, in place of the registry's."""

    def create(param: LayerParameter) -> Layer:
        if by_name and param.name in by_name:
            return by_name[param.name](param)
        if param.type == "Python" and not allow_python_layers:
            from caffe_lite.layers.python import without_importing

            return without_importing(param)
        return create_layer(param)

    return create


@functools.cache
def _accelerated(plain: type[OpsLayer]) -> type[OpsLayer]:
    """It has the mask bit and the rules of the nearest built-in layer."""
    layers.load_all()
    mixin = next((subclass_of[base] for base in plain.__mro__ if base in subclass_of), ACLOperator)
    # A Forward_cpu that works on the host stays outermost, so that its `super()` call is what reaches the device.
    bases = (plain, mixin) if plain.overrides_on_host() else (mixin, plain)
    return type(f"ACL{plain.__name__}", bases, {"__module__": plain.__module__})
