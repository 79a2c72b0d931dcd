"""The layers as a whole: their table in the manual, and the published nets that they must build."""

import json
import runpy
from pathlib import Path

import pytest

import caffe_lite as caffe
from caffe_lite.acl.catalogue import origin_of


def test_the_table_of_layers_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate_layers.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run docs/generate_layers.py"


@pytest.mark.filterwarnings("ignore::caffe_lite.errors.CaffeWarning")
def test_published_nets_build_with_their_recorded_shapes(shared):
    folder, wrong = shared / "nets" / "wild", {}
    for name, entry in json.loads((folder / "index.json").read_text()).items():
        try:
            net = caffe.Net(folder / name, caffe.TEST)
        except caffe.CaffeError as error:
            if not entry["may_refuse"]:
                wrong[name] = str(error)
            continue
        shapes = {blob: list(net.blobs[blob].shape) for blob in entry["outputs"] or {}}
        if shapes != (entry["outputs"] or {}):
            wrong[name] = shapes
    assert not wrong


def test_a_type_is_credited_to_the_fork_that_has_that_name():
    found = list(map(origin_of, ["PReLU", "ChannelsPReLU", "SoftMax", "NormalizeBBox", "PriorBoxClustered"]))
    assert found == ["BVLC", "OpenCV", "OpenCV", "OpenCV", "OpenVINO"]
