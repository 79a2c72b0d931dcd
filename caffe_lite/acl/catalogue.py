"""The registry once every built-in layer is in it, so that a user's registration comes last and wins."""

import functools
from collections.abc import Mapping

from caffe_lite.acl.operator import ACLOperator, subclass_of
from caffe_lite.core.registry import Creator, creator_for, layer_type_list, register_layer
from caffe_lite.layer import Layer
from caffe_lite.layers import python
from caffe_lite.layers.base import OpsLayer
from caffe_lite.proto.caffe_pb2 import LayerParameter

__all__ = ["create_layer", "layer_creator", "layer_type_list", "register_layer"]


def create_layer(param: LayerParameter) -> Layer:
    """A user's OpsLayer, or subclass of a built-in one, is accelerated as the built-in ones are."""
    layer: Layer = creator_for(param)(param)
    if isinstance(layer, OpsLayer) and not isinstance(layer, ACLOperator) and not layer.is_built_in():
        layer.__class__ = _accelerated(type(layer))  # type: ignore[arg-type]
    return layer


def layer_creator(allow_python_layers: bool, by_name: Mapping[str, Creator] | None = None) -> Creator:
    """`by_name` has creators for single layers, in place of the registry's."""

    def create(param: LayerParameter) -> Layer:
        if by_name and param.name in by_name:
            return by_name[param.name](param)
        return create_layer(param) if allow_python_layers or param.type != "Python" else python.without_importing(param)

    return create


@functools.cache
def _accelerated(plain: type[OpsLayer]) -> type[OpsLayer]:
    """It has the mask bit and the rules of the nearest built-in layer."""
    mixin = next((subclass_of[base] for base in plain.__mro__ if base in subclass_of), ACLOperator)
    # A Forward_cpu that works on the host stays outermost, so that its `super()` call is what reaches the device.
    bases = (plain, mixin) if plain.overrides_on_host() else (mixin, plain)
    return type(f"ACL{plain.__name__}", bases, {"__module__": plain.__module__})
