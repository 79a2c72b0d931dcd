import codecs

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

from caffe_lite.errors import CaffeError
from caffe_lite.formats import read_definition, text
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.limits import MAX_LAYERS

CLEAN = """# réseau
layer {
  name: "café" type: "Power"
  power_param { scale: 0.5 }
}
"""
SAVED_AS = {
    "utf-8": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "notepad": codecs.BOM_UTF16_LE + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "a comment in another encoding": "# 卷积层\n".encode("gbk") + CLEAN.encode(),
    "carriage returns": CLEAN.replace("\n", "\r").encode(),
    "tabs and no-break spaces": CLEAN.replace("  ", "\t\xa0").encode(),
    "joined files": b"# first\n" + CLEAN.encode("utf-8-sig") + b"\x1a",
    "starts as a binary net does": b"\n\n" + CLEAN.encode(),
    "other punctuation": b"layer: [<name: 'caf' \"\\303\\251\"; type: 'P\\x6fwe\\u0072', power_param: {scale: .5f}>]",
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(content, tmp_path):
    path = tmp_path / "模型 é.prototxt"
    path.write_bytes(content)
    expected = caffe_pb2.NetParameter(layer=[{"name": "café", "type": "Power", "power_param": {"scale": 0.5}}])
    for source in (path, str(path), content, bytearray(content), memoryview(content)):
        assert read_definition(source) == expected


@pytest.mark.parametrize(
    "field, spelling, value",
    [
        *[("value", s, v) for s, v in {"1.f": 1, "25e-2": 0.25, "-.5F": -0.5, "- 2": -2, "1E+2": 100}.items()],
        ("value", "-inf", float("-inf")),
        ("value", "1e99", float("inf")),
        *[("sparse", s, v) for s, v in {"0x1F": 31, "010": 8, "-7": -7, "0": 0}.items()],
        ("variance_norm", "FAN_OUT", 1),
        ("variance_norm", "2", 2),
    ],
)
def test_literals(field, spelling, value):
    net = read_definition(f"layer {{ scale_param {{ filler {{ {field}: {spelling} }} }} }}".encode())
    assert getattr(net.layer[0].scale_param.filler, field) == value


@settings(derandomize=True, deadline=None)
@given(
    st.text(),
    st.lists(st.floats(width=32, allow_nan=False)),
    st.integers(-(2**63), 2**63 - 1),
    st.binary(),
    st.booleans(),
)
def test_what_protobuf_prints_reads_back(name, values, size, raw, flag):
    blob = {"data": values, "shape": {"dim": [size]}, "raw_data": raw}
    net = caffe_pb2.NetParameter(layer=[{"name": name, "blobs": [blob], "propagate_down": [flag], "relu_param": {}}])
    assert read_definition(text_format.MessageToString(net, as_utf8=False, as_one_line=flag).encode()) == net


MISTAKES = {
    'layer {\n name: "p" type: "Pooling"\n pooling_param { kernel_sise: 3 } }': [
        "line 3",
        'layer "p" (Pooling)',
        '"kernel_sise"',
        'did you mean "kernel_size"',
    ],
    "layer { pooling_param { pool: AVERAGE } }": ["MAX, AVE, STOCHASTIC", 'did you mean "AVE"'],
    "layer { pooling_param { pool: 9 } }": ["MAX, AVE", "'9'"],
    "layer { pooling_param { stride: 2.5 } }": ['whole number for "stride"', "2.5"],
    "layer { pooling_param { stride: -1 } }": ["from 0 to 4294967295"],
    "layer { pooling_param { stride: 1_0 } }": ["whole number"],
    "layer { pooling_param { global_pooling: yes } }": ["true or false"],
    "layer { power_param { scale: 0,5 } }": ["a field's name", "'5'"],
    "layer { power_param { scale: half } }": ["a number"],
    'layer { name: "a" name: "b" }': ['"name" is given twice'],
    'layer { name "a" }': ['":" after "name"'],
    'layer { name: "a }\n': ["line 1", "not closed"],
    "layer { name: “a” }": ["plain quotes"],
    r'layer { data_param { source: "C:\data" } }': ["Windows path"],
    "\nlayer {\n": ["ends before", '"layer" of line 2'],
    "layer {\nlayer { }": ['"layer" of line 1 missing its "}"'],
    "layer { } }": ["a field's name", "'}'"],
    "layer: 3": ['"{" after "layer"'],
    "input_dim: [1 2]": ['"," or "]"'],
    "input_dim: ${BATCH}": ["template"],
    "layer { type: RELU }": ['belongs in "layers"'],
    'layers { type: "ReLU" }': ['belongs in "layer"'],
    "layer { blobs_lr: 1 }": ["older format"],
    "layer { warp_param { } }": ['"warp_param"', "fork"],
    'net: "train.prototxt"': ["solver"],
    "layer { } layers { }": ['both "layer" and the older "layers"'],
    "# nothing": ["no layers"],
    "": ["empty"],
}


@pytest.mark.parametrize("content", MISTAKES)
def test_a_mistake_is_named_with_its_file(content, tmp_path):
    path = tmp_path / "deploy.prototxt"
    path.write_bytes(content.encode())
    with pytest.raises(CaffeError) as raised:
        read_definition(path)
    for words in (str(path), *MISTAKES[content]):
        assert words in str(raised.value)


def test_limits(monkeypatch):
    with pytest.raises(CaffeError, match="limit of 100,000"):
        read_definition(b"layer{}" * (MAX_LAYERS + 1))
    with pytest.raises(CaffeError, match="limit of 100,000"):
        read_definition(b"\xa2\x06\x00" * (MAX_LAYERS + 1))
    with pytest.raises(CaffeError, match="has no field"):
        read_definition(b"layers {" + b"layer {" * 10_000)
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 10)
    with pytest.raises(CaffeError, match="limit for text is 10"):
        read_definition(CLEAN.encode())
