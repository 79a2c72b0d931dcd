"""Layer types by name."""

from collections.abc import Callable
from typing import Any, TypeVar

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto.caffe_pb2 import LayerParameter

Creator = Callable[[LayerParameter], Any]  # gives a Layer
AnyCreator = TypeVar("AnyCreator", bound=Creator)

creators: dict[str, Creator] = {}


def register_layer(*types: str) -> Callable[[AnyCreator], AnyCreator]:
    """Decorate a Layer class, or a function from a LayerParameter to a Layer, to have nets build it for these types.

    A later registration replaces an earlier one.
    """

    def add(creator: AnyCreator) -> AnyCreator:
        creators.update(dict.fromkeys(types, creator))
        return creator

    return add


def layer_type_list() -> list[str]:
    return sorted(creators)


def creator_for(param: LayerParameter) -> Creator:
    if param.type not in creators:
        raise CaffeError(
            f'layer "{param.name}" has the unknown type "{param.type}"{did_you_mean(param.type, creators)}'
        )
    return creators[param.type]
