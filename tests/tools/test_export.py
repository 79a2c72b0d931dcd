import json
import os

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import assert_close, layer, make_net, source, trained

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.cli import main
from caffe_lite.proto.caffe_pb2 import NetParameter

onnx = pytest.importorskip("onnx")

from caffe_lite.tools.export import Inexpressible, check, export_onnx  # noqa: E402
from caffe_lite.tools.export.converters import formulas  # noqa: E402

RANDOM = {"weight_filler": {"type": "gaussian"}, "bias_filler": {"type": "gaussian"}}
MAP = (1, 4, 6, 5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def run(path, **inputs):
    session = check.open_session(path)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs)))


def assert_agrees(net, path, **inputs):
    """At shapes that the export has not seen."""
    inputs = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)
    got = run(path, **inputs)
    for name, want in net.forward(list(got), **inputs).items():
        if name in got:
            assert_close(got[name], want, 1e-4)


def convolution(kind="Convolution", bottom="x", top="y", **param):
    return layer(kind, bottom, top, convolution_param={"num_output": 2, "kernel_size": [3], **RANDOM, **param})


def reshape(*sizes):
    return layer("Reshape", "x", "y", reshape_param={"shape": {"dim": sizes}})


# Settings that the recorded cases lack.
LAYERS = {
    "deconvolution same": convolution("Deconvolution", pad_mode="SAME", stride=[2]),
    "deconvolution same with gaps": convolution("Deconvolution", pad_mode="SAME", stride=[5]),
    "uneven padding": convolution(pad_t=2, pad_r=1),
    "no spatial axes": convolution(axis=3, kernel_size=[1]),
    "stochastic pooling": layer(
        "Pooling", "e", "y", pooling_param={"pool": "STOCHASTIC", "kernel_size": 3, "stride": 2}
    ),
    "global maximum and mask": layer("Pooling", "x", "y mask", pooling_param={"global_pooling": True}),
    "lrn with a negative power": layer("LRN", "x", "y", lrn_param={"beta": -0.5, "local_size": 3}),
    "elu with lambda": layer("ELU", "x", "y", elu_param={"lambda": 1.5, "alpha": 0.5}),
    "dropout that scales": layer("Dropout", "x", "y", dropout_param={"scale_train": False}),
    "reverse": layer("Reverse", "x", "y", reverse_param={"axis": 0}),
    "transpose": layer("Transpose", "x", "y", transpose_param={"dim": [2, 0, 3, 1]}),
    "depth to space": layer("DepthToSpace", "x", "y", depth_to_space_param={"block_size": 2, "data_format": "NCHW"}),
    "crop centre": layer("CropCenter", "x", "y", crop_center_param={"crop_size": [0, 1, 2, 0]}),
    "interp to one row": layer("Interp", "x", "y", interp_param={"height": 1, "width": 9, "pad_end": -1}),
    "resize by seven": layer("ResizeNearest", "x", "y", resize_nearest_param={"height_scale": 7, "width_scale": 41}),
    "tile the batch": layer("Tile", "x", "y", tile_param={"axis": 0, "tiles": 3}),
    "reshape across the batch": reshape(-1, 6),
}


@pytest.mark.parametrize("subject", LAYERS.values(), ids=LAYERS)
def test_a_layer_agrees_at_another_batch_size(subject, path, rng):
    net = trained(make_net(source("x", MAP), *[layer("Exp", "x", "e")] * ("e" in subject.bottom), subject))
    assert export_onnx(net, path).checked_batches == [1, 2]
    assert_agrees(net, path, x=rng.standard_normal((5, *MAP[1:])))


sides = st.tuples(st.integers(1, 9), st.integers(1, 4), st.integers(1, 5), st.integers(0, 3))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sides, sides, st.sampled_from(["MAX", "AVE", "mask"]), st.booleans(), st.booleans())
def test_pooling_keeps_caffes_rounding_and_divisor(tmp_path_factory, rows, columns, kind, ceil_mode, include_pad):
    param = {"pool": kind.replace("mask", "MAX"), "ceil_mode": ceil_mode, "avg_include_pad": include_pad}
    for side, (size, kernel, stride, pad) in zip("hw", (rows, columns)):
        assume(size + 2 * (pad % kernel) >= kernel)
        param |= {f"kernel_{side}": kernel, f"stride_{side}": stride, f"pad_{side}": pad % kernel}
    pooling = layer("Pooling", "x", ["y", "mask"][: 1 + (kind == "mask")], pooling_param=param)
    net, path = (
        make_net(source("x", (1, 2, rows[0], columns[0])), pooling),
        tmp_path_factory.mktemp("pool") / "net.onnx",
    )
    export_onnx(net, path)
    x = np.random.default_rng(1).standard_normal(net.blobs["x"].shape, np.float32)
    got = run(path, x=x)
    for name, want in net.forward(x=x).items():
        np.testing.assert_allclose(got[name], want, atol=1e-6)


def test_sequences_are_batched_along_their_second_axis(path, rng):
    lstm = layer("LSTM", "x cont static", "y", recurrent_param={"num_output": 3, **RANDOM})
    ctpn = layer("Lstm", "y", "z", lstm_param={"num_output": 2, **RANDOM})
    net = make_net(source("x", (4, 2, 5)), source("cont", (4, 2)), source("static", (2, 6)), lstm, ctpn)
    report = export_onnx(trained(net), path)
    assert report.inputs == {"x": [4, "batch", 5], "cont": [4, "batch"], "static": ["batch", 6]}
    assert "zero state" in report.notes[0]
    assert_agrees(net, path, x=rng.random((4, 3, 5)), cont=rng.integers(2, size=(4, 3)), static=rng.random((3, 6)))


def test_regions_have_a_free_number_of_their_own(path, rng):
    pooling = layer("ROIPooling", "x rois", "y", roi_pooling_param={"pooled_h": 2, "pooled_w": 2})
    net = make_net(source("x", MAP), source("rois", (7, 5)), pooling)
    assert export_onnx(net, path).inputs == {"x": ["batch", 4, 6, 5], "rois": [None, 5]}
    assert_agrees(net, path, x=rng.standard_normal((3, *MAP[1:])), rois=[[2, 0, 1, 3, 4], [0, 1, 1, 2, 5]])


def test_a_literal_batch_is_kept_as_in_caffe_and_pointed_out(path, rng):
    net = make_net(source("x", MAP), reshape(1, -1, 2))
    report = export_onnx(net, path)
    assert report.outputs == {"y": [1, None, 2]} and 'Layer "y" spells out' in report.notes[0]
    assert_agrees(net, path, x=rng.standard_normal((3, *MAP[1:])))

    report = export_onnx(make_net(source("x", (3, 4)), reshape(3, 2, 2)), path)
    assert (report.free_batch, report.inputs, report.checked_batches) == (False, {"x": [3, 4]}, [3])
    assert 'layer "y"' in report.notes[0]


@pytest.mark.parametrize("sizes", [(3, -1, 2), (3, 2, 2)])
def test_a_literal_batch_can_be_set_free(sizes, path, rng):
    report = export_onnx(make_net(source("x", (3, 4)), reshape(*sizes)), path, free_reshapes=True)
    assert (report.outputs, report.notes) == ({"y": ["batch", 2, 2]}, [])
    x = rng.standard_normal((5, 4), np.float32)
    assert_close(run(path, x=x)["y"], x.reshape(5, 2, 2))


def test_a_crop_along_the_batch_follows_it(path, rng):
    doubled = layer("Concat", "t x", "both", concat_param={"axis": 0})
    crop = layer("Crop", "both x", "y", crop_param={"axis": 0, "offset": [1, 0, 0, 0]})
    net = make_net(source("x", MAP), layer("TanH", "x", "t"), doubled, crop)
    assert export_onnx(net, path).free_batch
    assert_agrees(net, path, x=rng.standard_normal((5, *MAP[1:])))


def test_names_are_kept_and_made_unique(path, rng):
    odd = '<b>"x"</b>'
    same_name = [layer("ReLU", odd, odd, "=1+1"), layer("TanH", odd, "=1+1/Relu", "=1+1")]
    net = make_net(source(odd, (2, 3)), source("z", (2, 3)), *same_name, layer("AbsVal", "z", "z", "=1+1"))
    export_onnx(net, path)
    x = rng.standard_normal((4, 3), np.float32)
    got = run(path, **{odd: x, "z": x})
    assert list(got) == ["=1+1/Relu", "z_out"]
    assert_close(got["=1+1/Relu"], np.tanh(np.maximum(x, 0)))
    assert_close(got["z_out"], abs(x))


def test_the_net_is_exported_as_it_stands_and_left_alone(path, rng):
    net = make_net(source("x", MAP), convolution())
    net.params["y"][0].data[...] = 0
    net.params["y"][1].data[...] = 3
    net.blobs["x"].reshape(7, 4, 3, 4)
    net.blobs["x"].data[...] = 5
    assert export_onnx(net, path, free_batch=False).outputs == {"y": [7, 2, 1, 2]}
    assert (net.blobs["x"].data == 5).all()
    assert (run(path, x=net.blobs["x"].data)["y"] == 3).all()


def test_memory_data_becomes_an_input(path, rng):
    sizes = {"batch_size": 4, "channels": 1, "height": 2, "width": 3}
    report = export_onnx(
        make_net(layer("MemoryData", (), "x label", memory_data_param=sizes), layer("TanH", "x", "y")), path
    )
    assert (report.inputs, list(report.outputs)) == ({"x": ["batch", 1, 2, 3]}, ["y"])
    x = rng.standard_normal((3, 1, 2, 3), np.float32)
    assert_close(run(path, x=x)["y"], np.tanh(x))


def two_heads():
    kept = [layer("Filter", "y chosen", "kept", "choose"), layer("TanH", "kept", "first")]
    inputs = [source("x", MAP), source("chosen", (1,))]
    return [*inputs, convolution(), layer("ReLU", "y", "y", "relu"), *kept, layer("Sigmoid", "y", "second")]


@pytest.mark.parametrize(
    "option, outputs, left_out",
    [
        ({"cut_unsupported": True}, ["second", "y"], ["choose", "first"]),
        ({"cut_before": "choose"}, ["y"], ["choose", "first", "second"]),
        ({"cut_before": "relu"}, ["y"], ["relu", "choose", "first", "second"]),
    ],
)
def test_cutting(option, outputs, left_out, path, rng):
    net, x = trained(make_net(*two_heads())), rng.standard_normal(MAP, np.float32)
    report = export_onnx(net, path, **option)
    assert (list(report.inputs), list(report.outputs), report.left_out) == (["x"], outputs, left_out)
    assert_close(run(path, x=x)["y"], net.forward(end="y" if "relu" in left_out else "relu", x=x, chosen=[1])["y"])


def test_refusals_name_their_cause_and_write_nothing(path):
    net = trained(make_net(*two_heads(), layer("Dropout", "second", "second", "drop"), phase=caffe.TRAIN))
    with pytest.raises(Inexpressible, match=r'"choose" \(Filter\).*"drop" \(Dropout\): it draws random numbers'):
        export_onnx(net, path)
    for cut_before, message in ("rleu", 'did you mean "relu"'), ("y", 'no output to export: it ends before layer "y"'):
        with pytest.raises(caffe.CaffeError, match=message):
            export_onnx(net, path, cut_before=cut_before)
    with pytest.raises(caffe.CaffeError, match="cannot write"):
        export_onnx(net, path / "net.onnx", cut_unsupported=True)
    assert not os.listdir(path.parent)


def test_a_wrong_translation_never_replaces_the_file(path, monkeypatch):
    path.write_text("earlier")
    monkeypatch.setitem(formulas._OPERATORS, "tanh", "Sigmoid")
    with pytest.raises(caffe.CaffeError, match='disagrees about "y"'):
        export_onnx(make_net(source("x", MAP), layer("TanH", "x", "y")), path)
    assert os.listdir(path.parent) == ["net.onnx"] and path.read_text() == "earlier"


def test_the_command(path, tmp_path):
    def export(*arguments):
        return CliRunner().invoke(main, ["export", "-o", *map(str, (path, *arguments))], catch_exceptions=False)

    report = json.loads(export(demo.PROTOTXT, demo.CAFFEMODEL, "--json").stdout)
    assert (report["inputs"], report["outputs"]) == ({"data": ["batch", 1, 28, 28]}, {"prob": ["batch", 10]})
    digits = np.stack([caffe.io.load_image(image, color=False).transpose(2, 0, 1) for image in demo.IMAGES])
    assert run(path, data=digits)["prob"].argmax(axis=1).tolist() == list(range(10))

    (prototxt := tmp_path / "net.prototxt").write_text(str(NetParameter(layer=two_heads())))
    refused = export(prototxt)
    assert refused.exit_code == 1 and 'layer "choose"' in refused.output and "--cut" in refused.output
    assert 'no weights for "y"' in export(prototxt, "--cut").output
    make_net(*two_heads()).save(tmp_path / "net.caffemodel")
    assert "Left out: choose, first" in export(prototxt, tmp_path / "net.caffemodel", "--cut").output


def test_pretrained_models(shared, path):
    folders = [found.parent for found in sorted(shared.glob("models/*/expected.npz"))]
    assert folders
    for folder in folders:
        net = caffe.Net(folder / "deploy.prototxt", caffe.TEST, weights=folder / "weights.caffemodel")
        with np.load(folder / "expected.npz") as archive:
            inputs = {name: archive[f"in/{name}"].astype(np.float32) for name in net.inputs}
        for name, values in inputs.items():
            net.blobs[name].reshape(*values.shape)
        report = export_onnx(net, path, cut_unsupported=True)
        assert report.free_batch and {net.layer_dict[name].type for name in report.left_out} <= {"DetectionOutput"}
        assert_agrees(net, path, **inputs)
