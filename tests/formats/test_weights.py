import gzip
import io
import os
import struct
import tarfile
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import needs_posix

from caffe_lite.errors import CaffeError
from caffe_lite.formats import (
    StoredBlob,
    blob_from_proto,
    caffemodel,
    read_binaryproto,
    read_definition,
    read_weights,
    write_weights,
)
from caffe_lite.formats.wire import sized_header
from caffe_lite.proto import caffe_pb2

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5
FLAT = VALUES.ravel()
SHAPE = {"dim": VALUES.shape}


def blob(**fields):
    return caffe_pb2.BlobProto(**fields).SerializeToString()


def field(number, content):
    return sized_header(number, len(content)) + content


def model(blob_bytes):
    return field(100, field(1, b"conv") + field(7, blob_bytes))


def unpacked(tag, code, values):
    return b"".join(struct.pack(f"<B{code}", tag, value) for value in values)


ENCODINGS = {
    "packed": blob(shape=SHAPE, data=FLAT, diff=-FLAT),
    "double": blob(shape=SHAPE, double_data=FLAT, data=-FLAT),
    "unpacked": unpacked(0x2D, "f", FLAT) + unpacked(0x35, "f", -FLAT) + blob(shape=SHAPE),
    "unpacked double": blob(shape=SHAPE) + unpacked(0x41, "d", FLAT),
    "in pieces": blob(data=FLAT[:5]) + unpacked(0x2D, "f", FLAT[5:7]) + blob(data=FLAT[7:], shape=SHAPE),
    "unpacked shape": blob(data=FLAT) + field(7, b"\x08\x02\x08\x03\x08\x04"),
    "unknown fields": blob(shape=SHAPE, data=FLAT) + field(900, b"\xff") + b"\x70\x01" + unpacked(0x7D, "f", [1]),
    **{
        f"raw {name}": blob(shape=SHAPE, raw_data_type=name, raw_data=FLAT.astype(code).tobytes(), raw_diff=b"x")
        for name, code in {"FLOAT16": "<f2", "FLOAT": "<f4", "DOUBLE": "<f8"}.items()
    },
}


@pytest.mark.parametrize("content", ENCODINGS.values(), ids=ENCODINGS)
def test_every_encoding_gives_the_same_blob(content):
    [layer] = read_weights(model(content))
    from_proto = blob_from_proto(caffe_pb2.BlobProto.FromString(content))
    for values in (layer.blobs[0].values, from_proto.values, read_binaryproto(content)):
        np.testing.assert_array_equal(values, VALUES, strict=True)
        assert values.flags.c_contiguous and values.flags.writeable


def test_long_runs_are_converted_in_pieces():
    values = np.arange(200_001, dtype=np.float32)
    shape = blob(shape={"dim": values.shape})
    for content in (unpacked(0x2D, "f", values), field(8, values.astype("<f8").tobytes())):
        np.testing.assert_array_equal(read_binaryproto(content + shape), values)


def test_c3d_blobs_have_five_axes():
    [layer] = read_weights(model(blob(num=1, channels=1, height=2, width=3) + b"\x28\x04" + blob(diff=FLAT)))
    np.testing.assert_array_equal(layer.blobs[0].values, VALUES.reshape(1, 1, 2, 3, 4), strict=True)
    assert layer.blobs[0].fits((2, 3, 4))


def test_every_generation_gives_names_and_blobs():
    legacy = {"num": 1, "channels": 2, "height": 3, "width": 4, "data": FLAT, "shape": {"dim": [24]}}
    layers = [{"name": "ü", "blobs": [legacy]}, {"name": "relu"}]
    for net in ({"layer": layers}, {"layers": layers}, {"layers": [{"layer": layer} for layer in layers]}):
        first, second = read_weights(caffe_pb2.NetParameter(name="", input=["x"], **net).SerializeToString())
        assert (first.name, second.name, second.blobs, first.blobs[0].legacy) == ("ü", "relu", [], True)
        np.testing.assert_array_equal(first.blobs[0].values, VALUES[None], strict=True)


def test_a_name_matches_its_prototxt_in_any_encoding():
    name = "卷积".encode("gbk")
    [layer] = read_weights(field(100, field(1, name)))
    assert layer.name == read_definition(b'layer { name: "%s" }' % name).layer[0].name


@pytest.mark.parametrize(
    "stored, legacy, shape, fits",
    [
        ((2, 3), False, [2, 3], True),
        ((2, 3), False, (3, 2), False),
        ((1, 1, 2, 3), False, (2, 3), False),
        ((1, 1, 2, 3), True, (2, 3), True),
        ((2, 3, 1, 1), True, (2, 3), False),
        ((1, 1, 1, 1), True, (), True),
        ((1, 1, 1, 2), True, (1, 1, 1, 1, 2), False),
    ],
)
def test_fits(stored, legacy, shape, fits):
    assert StoredBlob(np.zeros(stored, np.float32), legacy).fits(shape) is fits


BAD_BLOBS = {
    "needs 24 values, found 0": blob(shape=SHAPE),
    "needs 24 values, found 23": blob(shape=SHAPE, data=FLAT[1:]),
    "needs 2,000,000,000 values, found 1": blob(shape={"dim": [2 * 10**9]}, data=[1]),
    "over the limit": blob(shape={"dim": [0, 2**40]}),
    "more axes than": blob(shape={"dim": [1] * 33}, data=[1]),
    "negative size": blob(num=-1, channels=-1, height=1, width=1, data=[1]),
    "raw_data_type.*found none": blob(shape=SHAPE, raw_data=FLAT.tobytes()),
    "raw_data_type.*found INT": blob(shape=SHAPE, raw_data=FLAT.tobytes(), raw_data_type="INT"),
    "damaged": b"\x2a\x7f",
}


@pytest.mark.parametrize("words", BAD_BLOBS)
def test_a_bad_blob_is_named(words):
    with pytest.raises(CaffeError, match=f'layer "conv", blob 0: .*{words}'):
        read_weights(model(BAD_BLOBS[words]))


def test_no_prefix_of_a_layer_loads():
    whole = model(ENCODINGS["packed"])
    for length in range(2, len(whole)):
        with pytest.raises(CaffeError, match="truncated"):
            read_weights(whole[:length])


def tar():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.caffemodel"))
    return content.getvalue()


IMPOSTORS = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "git-annex pointer": b"../.git/annex/objects/Xx/MD5E-s12",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html></html>",
    "download failed": b"404: Not Found",
    "zip archive": b"PK\x03\x04\x14\x00",
    "gzip archive": gzip.compress(b"weights"),
    "tar archive": tar(),
    "solverstate,": caffe_pb2.SolverState(iter=500, learned_net="a.caffemodel", history=[{}]).SerializeToString(),
    "mean.binaryproto": blob(num=1, channels=1, height=1, width=1, data=[1]),
    "ONNX": b"\x08\x07\x12\x07pytorch\x3a\x00",
}


@pytest.mark.parametrize("read", [read_weights, read_definition])
@pytest.mark.parametrize("kind", IMPOSTORS)
def test_another_kind_of_file_is_named(read, kind, tmp_path):
    (tmp_path / "found").write_bytes(IMPOSTORS[kind])
    with pytest.raises(CaffeError, match=f"found: expected .*{kind}"):
        read(tmp_path / "found")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_prototxt_as_weights_suggests_a_swap(encoding):
    with pytest.raises(CaffeError, match="swapped"):
        read_weights('\nlayer { name: "a" }'.encode(encoding))


@pytest.mark.parametrize("read", [read_weights, read_definition, read_binaryproto])
def test_sources_that_are_not_files(read, tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(CaffeError, match=f"{path.name}: cannot read"):
            read(path)
    with pytest.raises(CaffeError, match="pass bytes"):
        read("layer {\n}")
    with pytest.raises(TypeError, match="found int"):
        read(0)


@needs_posix
def test_a_pipe_is_read(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[model(ENCODINGS["packed"])], daemon=True).start()
    assert read_weights(pipe)[0].name == "conv"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.lists(arrays(np.float32, array_shapes(min_dims=0, min_side=0)), max_size=3), min_size=1, max_size=3))
def test_what_is_written_is_read_back_by_us_and_by_protobuf(tmp_path_factory, blobs):
    path = tmp_path_factory.getbasetemp() / "round_trip.caffemodel"
    blobs = [[array.T for array in own] for own in blobs]
    layers = [{"name": str(i), "blobs": [{"data": [9]}]} for i in range(len(blobs))]
    write_weights(path, caffe_pb2.NetParameter(layer=layers), blobs)
    parsed = caffe_pb2.NetParameter.FromString(path.read_bytes())
    for own, ours, theirs in zip(blobs, read_weights(path), parsed.layer, strict=True):
        assert ours.name == theirs.name
        for array, stored, proto in zip(own, ours.blobs, theirs.blobs, strict=True):
            assert (stored.values.shape, stored.values.tobytes()) == (array.shape, array.tobytes())
            np.testing.assert_array_equal(np.reshape(list(proto.data), proto.shape.dim), array)


def test_values_are_in_memory_once(tmp_path):
    values = np.ones(1 << 21, np.float32)
    tracemalloc.start()
    try:
        write_weights(tmp_path / "big", caffe_pb2.NetParameter(layer=[{}]), [[values]])
        writing_peak = tracemalloc.get_traced_memory()[1]
        read_weights(tmp_path / "big")
        reading_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert writing_peak < 0.1 * values.nbytes
    assert reading_peak < 1.1 * values.nbytes


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, definition = tmp_path / "model", caffe_pb2.NetParameter(layer=[{}])
    path.write_bytes(b"old")
    for target in (tmp_path / "absent" / "model", tmp_path):
        with pytest.raises(CaffeError, match="cannot write"):
            write_weights(target, definition, [[VALUES]])
    monkeypatch.setattr(caffemodel, "MAX_MESSAGE_BYTES", 50)
    with pytest.raises(CaffeError, match="HDF5"):
        write_weights(path, definition, [[VALUES]])
    assert [(entry.name, entry.read_bytes()) for entry in tmp_path.iterdir()] == [("model", b"old")]
