"""Compile caffe.proto into the descriptor and the type stub that the package ships. Needs grpcio-tools."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parent / "caffe_lite" / "proto"

STUB_HEADER = """\
# Written by proto/generate.py.
from typing import Any

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message

class _WithEnums(type):
    def __getattr__(cls, name: str) -> Any: ...

class _Message(Message, metaclass=_WithEnums):
    def __init__(self, **fields: Any) -> None: ...
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: Any) -> None: ...

DESCRIPTOR: FileDescriptor
"""


def compile_schema() -> FileDescriptorProto:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "schema"
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--descriptor_set_out={output}", "caffe.proto"]
        subprocess.run(command, cwd=HERE, check=True)
        schema = FileDescriptorSet.FromString(output.read_bytes()).file[0]
    for message in schema.message_type:
        for field in message.field:
            field.ClearField("json_name")  # protobuf works these out itself
    return schema


def type_stub(schema: FileDescriptorProto) -> str:
    lines = [STUB_HEADER]
    for enum in schema.enum_type:
        lines += [f"{enum.name}: EnumTypeWrapper", *(f"{value.name}: int" for value in enum.value), ""]
    lines += [f"class {message.name}(_Message): ..." for message in schema.message_type]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    compiled = compile_schema()
    (PACKAGE / "caffe.binpb").write_bytes(compiled.SerializeToString())
    (PACKAGE / "caffe_pb2.pyi").write_text(type_stub(compiled), encoding="utf-8")
