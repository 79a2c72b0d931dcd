"""The layers of the later forks against their formulas, and against ONNX Runtime."""

import numpy as np
import pytest
from fork_cases import CASES
from support import assert_close


@pytest.mark.parametrize("name", CASES)
def test_a_layer_follows_its_formula(backend, name):
    case = CASES[name]
    net = case.net(name)
    found = net.forward(**case.fed)
    for index, expected in enumerate(case.expected()):
        assert_close(found[f"y{index}"], expected)
    assert net.placement()["subject"].backend == backend


@pytest.mark.parametrize("name", CASES)
def test_its_export_follows_the_formula(tmp_path, name):
    pytest.importorskip("onnx")
    from caffe_lite.tools.export import check, export_onnx

    case = CASES[name]
    export_onnx(case.net(name), tmp_path / "net.onnx")
    session = check.open_session(tmp_path / "net.onnx")
    fed = {entry.name: np.float32(case.fed[entry.name]) for entry in session.get_inputs()}
    expected = case.expected()
    for found, wanted in zip(session.run([f"y{index}" for index in range(len(expected))], fed), expected):
        assert_close(found, wanted)
