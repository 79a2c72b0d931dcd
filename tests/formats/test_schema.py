import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf import text_format

from caffe_lite.proto import caffe_pb2

GENERATOR = Path(__file__).parents[2] / "proto" / "generate.py"


def test_the_shipped_files_match_the_schema():
    pytest.importorskip("grpc_tools")
    generator = runpy.run_path(str(GENERATOR))
    schema = generator["compile_schema"]()
    assert schema.FromString(caffe_pb2.DESCRIPTOR.serialized_pb) == schema, "run proto/generate.py"
    assert Path(caffe_pb2.__file__).with_suffix(".pyi").read_text() == generator["type_stub"](schema)


def test_it_offers_what_a_generated_module_does():
    assert (
        caffe_pb2.Phase.items() == [("TRAIN", caffe_pb2.TRAIN), ("TEST", caffe_pb2.TEST)] == [("TRAIN", 0), ("TEST", 1)]
    )
    assert caffe_pb2.PoolingParameter.PoolMethod.Name(caffe_pb2.PoolingParameter.AVE) == "AVE"
    solver = text_format.Parse('base_lr: 0.5 net_param { layer { name: "a" } }', caffe_pb2.SolverParameter())
    assert isinstance(solver.net_param.layer[0], caffe_pb2.LayerParameter)
    assert pickle.loads(pickle.dumps(solver)) == solver


def test_no_message_is_nested_or_contains_itself():
    def depth(message, above=()):
        assert message not in above
        assert not message.nested_types
        children = {field.message_type for field in message.fields if field.message_type}
        return 1 + max((depth(child, (*above, message)) for child in children), default=0)

    assert max(map(depth, caffe_pb2.DESCRIPTOR.message_types_by_name.values())) < 10


OTHER_CAFFE = """
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
file.message_type.add(name="NetParameter").field.add(name="input", number=77, type="TYPE_STRING", label=3)
def register():
    pool = descriptor_pool.Default()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("caffe.NetParameter"))
"""
IMPORT = "from caffe_lite.formats import read_definition"


@pytest.mark.parametrize("steps", [f"{IMPORT}; Net = register()", f"Net = register(); {IMPORT}"])
def test_it_lives_beside_another_caffe_pb2_and_reads_its_messages_by_name(steps):
    script = f"{OTHER_CAFFE}{steps}\nprint(*read_definition(Net(input=['x'])).layer[0].top)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "x"
