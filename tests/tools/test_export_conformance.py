"""Every recorded case either gives Caffe's results on ONNX Runtime, or is refused by the name of a layer."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, trained

import caffe_lite as caffe

pytest.importorskip("onnx")

from caffe_lite.tools.export import Inexpressible, check, export_onnx  # noqa: E402

CASES = sorted(
    path for path in (Path(__file__).parents[1] / "conformance").glob("*/*.npz") if path.parent.name != "invalid"
)
HOST_WORK = {"Filter", "Proposal", "Python"}


def arrays(case, prefix):
    return {key.removeprefix(prefix): case[key] for key in case if key.startswith(prefix)}


@pytest.mark.filterwarnings("ignore::caffe_lite.CaffeWarning")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path, tmp_path):
    with np.load(path) as archive:
        case = dict(archive)
    meta, inputs = json.loads(case["meta"].tobytes()), arrays(case, "in/")
    options = {key: meta[key] for key in ("level", "stages") if key in meta}
    weights = case["caffemodel"].tobytes() if "caffemodel" in case else None
    net = caffe.Net(case["prototxt"].tobytes(), getattr(caffe, meta["phase"]), weights=weights, **options)
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)

    if refused := [layer.name for layer in net.layers if layer.type in HOST_WORK]:
        with pytest.raises(Inexpressible, match=f'layer "{refused[0]}"'):
            export_onnx(net, tmp_path / "net.onnx")
        return
    if path.stem == "model_missing_layers":
        with pytest.raises(caffe.CaffeError, match='no weights for "scale1"'):
            export_onnx(net, tmp_path / "net.onnx")
        trained(net)
    report = export_onnx(net, tmp_path / "net.onnx")
    results = check.open_session(tmp_path / "net.onnx").run(list(report.outputs), inputs)
    for name, got in zip(net.outputs, results, strict=True):
        assert_close(got, case[f"out/{name}"], meta.get("tolerance", 1e-4))
