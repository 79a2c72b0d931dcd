import json

import pytest

from caffe_lite import CaffeError

GOOD = {"format": "caffe_lite placement", "version": 1, "layers": {"conv1": "cpu"}}
BAD_FILES = {
    "not JSON": (b"conv1: cpu", "JSON.*line 1"),
    "not text": (b"\xff\xfe\xfd", "JSON"),
    "endless nesting": (b"[" * 100_000, "JSON"),
    "another JSON file": ([1], '"format"'),
    "a later version": (GOOD | {"version": 3}, "version 1 or 2.*found 3"),
    "an unknown precision": (GOOD | {"layers": {"conv1": {"side": "cpu", "precision": "int4"}}}, "bfloat16.*int4"),
    "a misspelt key": (GOOD | {"layers": {"conv1": {"side": "cpu", "precison": "float16"}}}, '"precison"'),
    "no layers": (GOOD | {"layers": ["conv1"]}, '"layers"'),
    "another net's": (GOOD | {"layers": {"conv9": "cpu"}}, '"conv9".*conv1, relu1'),
    "an unknown side": (GOOD | {"layers": {"conv1": ["gpu"]}}, "cpu or opencl"),
}


@pytest.mark.parametrize("content, mentions", BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_and_changes_nothing(net, tmp_path, content, mentions):
    path = tmp_path / "placement.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(CaffeError, match=f"placement.json: .*{mentions}"):
        net.load_placement(path)
    assert net.acl.own() == {}


@pytest.mark.parametrize("method", ["load_placement", "save_placement"])
def test_a_missing_folder_is_named(net, tmp_path, method):
    with pytest.raises(CaffeError, match=r"absent.*placement\.json"):
        getattr(net, method)(tmp_path / "absent" / "placement.json")


def test_a_placement_on_the_cpu_leaves_the_mode_alone(net, tmp_path):
    net.save_placement(tmp_path / "placement.json")
    net.load_placement(tmp_path / "placement.json")
    assert net.acl.get_mode() == "cpu"
    assert [path.name for path in tmp_path.iterdir()] == ["placement.json"]


def test_a_placement_of_version_1_loads(net, on_cpu, device, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(GOOD | {"layers": {"conv1": "cpu", "fc": "opencl"}}))
    net.load_placement(tmp_path / "old.json")
    assert on_cpu(net) == "conv1"
    net.save_placement(tmp_path / "new.json")
    saved = json.loads((tmp_path / "new.json").read_text())
    assert (saved["version"], saved["layers"]["conv1"]) == (2, {"side": "cpu"})
