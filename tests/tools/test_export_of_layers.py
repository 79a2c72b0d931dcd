"""Any layer that is written in operations exports, with a free batch."""

import numpy as np
import pytest
import user_layers
from layer_cases import CASES
from support import assert_close, noise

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


@pytest.mark.parametrize("name", user_layers.LAYERS)
def test_a_users_layer_exports_for_any_batch(tmp_path, monkeypatch, name):
    net = user_layers.net_of(name, monkeypatch)
    assert export_onnx(net, tmp_path / "net.onnx").free_batch
    session = check.open_session(tmp_path / "net.onnx")
    for batch in 1, 7:
        x = noise(batch, *user_layers.MAP[1:])
        net.blobs["x"].reshape(*x.shape)
        assert_close(session.run(["y"], {"x": x})[0], net.forward(x=x)["y"])
