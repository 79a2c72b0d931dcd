"""The messages and enums of proto/caffe.proto, as protoc's own module would offer them.

That module would tie the package to one range of protobuf releases, and would claim the name `caffe` in the pool that
the whole process shares, where it clashes with any other caffe_pb2. This one builds the classes in a pool of its own.
"""

import os
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

_pool = descriptor_pool.DescriptorPool()
with open(os.path.join(os.path.dirname(__file__), "caffe.binpb"), "rb") as _file:
    DESCRIPTOR = _pool.AddSerializedFile(_file.read())


def _definitions() -> dict[str, Any]:
    names: dict[str, Any] = {}
    for name, enum in DESCRIPTOR.enum_types_by_name.items():
        names[name] = EnumTypeWrapper(enum)
        names.update(names[name].items())
    for name, message in DESCRIPTOR.message_types_by_name.items():
        names[name] = message_factory.GetMessageClass(message)
        names[name].__module__ = __name__  # where pickle looks for the class
    return names


globals().update(_definitions())
