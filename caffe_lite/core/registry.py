"""Layer types by name."""

from collections.abc import Callable
from typing import Any, TypeVar

from caffe_lite.proto.caffe_pb2 import LayerParameter

Creator = Callable[[LayerParameter], Any]  # gives a Layer
AnyCreator = TypeVar("AnyCreator", bound=Creator)

creators: dict[str, Creator] = {}


def register_layer(*types: str) -> Callable[[AnyCreator], AnyCreator]:
    """A built-in layer may be loaded at any time, so it never takes the place of a user's."""

    def add(creator: AnyCreator) -> AnyCreator:
        for name in types:
            if not is_built_in(creator) or is_built_in(creators.get(name, creator)):
                creators[name] = creator
        return creator

    return add


def is_built_in(creator: Creator) -> bool:
    return getattr(creator, "__module__", "").startswith("caffe_lite.")
