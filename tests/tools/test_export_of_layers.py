"""Any layer that is written in operations exports, with a free batch."""

import layers_of_users
import numpy as np
import pytest
from layer_cases import CASES
from support import assert_close, noise

from caffe_lite import ops

pytest.importorskip("onnx")
from caffe_lite.tools.export import check, export_onnx


@pytest.mark.parametrize("name", CASES)
def test_the_export_of_a_case_follows_its_formula(tmp_path, name):
    case = CASES[name]
    export_onnx(case.net(name), tmp_path / "net.onnx")
    session = check.open_session(tmp_path / "net.onnx")
    fed = {entry.name: np.float32(case.fed[entry.name]) for entry in session.get_inputs()}
    expected = case.expected()
    for found, wanted in zip(session.run([f"y{index}" for index in range(len(expected))], fed), expected):
        assert_close(found, wanted)


@pytest.mark.parametrize("name", layers_of_users.LAYERS)
def test_a_users_layer_exports_for_any_batch(tmp_path, monkeypatch, name):
    net = layers_of_users.net_of(name, monkeypatch)
    assert export_onnx(net, tmp_path / "net.onnx").free_batch
    session = check.open_session(tmp_path / "net.onnx")
    for batch in 1, 7:
        x = noise(batch, *layers_of_users.MAP[1:])
        net.blobs["x"].reshape(*x.shape)
        assert_close(session.run(["y"], {"x": x})[0], net.forward(x=x)["y"])


def test_a_layer_whose_steps_follow_the_batch_exports_for_its_own(tmp_path, monkeypatch):
    def sample_by_sample(x):
        return ops.concatenate([x.narrow(0, index, 1) * index for index in range(x.shape[0])], 0)

    monkeypatch.setitem(layers_of_users.LAYERS, "loop", layers_of_users.layer_of(sample_by_sample))
    result = export_onnx(layers_of_users.net_of("loop", monkeypatch), tmp_path / "net.onnx")
    assert (result.free_batch, result.inputs) == (False, {"x": list(layers_of_users.MAP)})
    assert 'layer "y"' in result.notes[0]
