"""`net.profile()`, LOGACL, and the example that shows the flags."""

import json
import re
import runpy
from pathlib import Path

import pytest
from support import assert_close, layer, make_net, source

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.acl import Bypass, log


def test_a_profile_describes_each_layer(backend, net):
    want = net.forward()["prob"].copy()
    profile = net.profile(repeats=3)
    records = {record.name: record for record in profile.layers}
    assert {name: (each.backend, each.reason, each.precision) for name, each in records.items()} == net.placement()
    conv, relu = records["conv1"], records["relu1"]
    assert (conv.type, conv.backend, conv.fused_into) == ("Convolution", backend, None) and conv.algorithm
    assert conv.gflops * conv.seconds * 1e9 == pytest.approx(2 * 8 * 8 * 8 * 3 * 5 * 5)
    assert (relu.fused_into, relu.seconds, relu.gflops) == ("conv1", 0, None)
    moved = (4 * 3 * 8 * 8, 4 * 4) if backend == "opencl" else (0, 0)
    assert (profile.upload_bytes, profile.download_bytes) == moved
    assert (profile.copy_seconds > 0) == (profile.device is not None) == (backend == "opencl")
    assert_close(net.blobs["prob"].data, want)


def test_one_pass_adds_up_and_configuring_is_paid_once(backend, net):
    first, second = net.profile(), net.profile()
    assert first.configure_seconds > 0 and second.configure_seconds == second.allocate_seconds == 0
    assert sum(record.seconds for record in second.layers) == pytest.approx(second.run_seconds)
    assert second.run_seconds + second.copy_seconds <= second.seconds


def test_exports(backend, net, tmp_path):
    profile = net.profile()
    profile.save_json(tmp_path / "profile.json")
    profile.save_trace(tmp_path / "trace.json")
    saved = json.loads((tmp_path / "profile.json").read_text())
    assert saved == profile.to_dict() and saved["layers"][2]["fused_into"] == "conv1"
    events = [e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if e["ph"] == "X"]
    assert [e["ts"] for e in events] == sorted(e["ts"] for e in events)
    assert {"conv1", "fc"} <= {e["name"] for e in events}
    assert [e["name"] for e in events if e["cat"] == "copy"] == ["upload", "download"] * (backend == "opencl")


def test_names_stay_text_in_the_table():
    table = str(make_net(source("x", (1, 2)), layer("ReLU", "x", "y", "[red]{0}\n\x1b[2J")).profile())
    assert table.splitlines()[2].startswith(r"[red]{0}\n\x1b[2J  ReLU")


def test_repeats_must_be_positive(net):
    with pytest.raises(ValueError, match="at least 1"):
        net.profile(repeats=0)


def lines(capsys):
    return [re.sub(r" \d+\.\d{6}$", " T", line) for line in capsys.readouterr().out.splitlines()]


def test_logacl_prints_a_line_for_each_layer_of_each_pass(backend, build, monkeypatch, capsys):
    monkeypatch.setenv("LOGACL", "0x3ffe1")
    net = build()
    net.forward(), net.forward(end="relu1")
    tabs = {"CONV   ": 8, "RELU   ": 12, "CONCAT ": 18, "POOLING": 11, "FC     ": 9, "SOFTMAX": 14}
    line = {label.strip(): f"ACL_{label}:" + "\t" * count + " T" for label, count in tabs.items()}
    assert lines(capsys) == [
        line[label] for label in ["CONV", "RELU", "CONV", "CONCAT", "POOLING", "FC", "SOFTMAX", "CONV", "RELU"]
    ]
    acl.set_log(0)
    net.forward()
    assert lines(capsys) == []


def test_logacls_low_bits_tell_the_devices_work_apart(device, net, capsys):
    run, copy = "run:        \t\t\t T", "tensor_copy:\t\t\t\t\t T"
    with acl.flags(mode="gpu", log=0x1F):
        net.forward()
        assert lines(capsys)[:2] == ["configure:  \t\t\t\t T", "allocate:   \t\t T"]
        net.forward()
        steady = lines(capsys)
    assert steady.count(copy) == 2 and set(steady) == {run, copy}


def test_every_label_fits_its_column():
    assert all(len(log.class_label(bit)) == 12 for bit in Bypass)


@pytest.mark.filterwarnings("ignore::caffe_lite.errors.CaffeWarning")
def test_the_example_keeps_its_answer_under_every_flag(schedule_cache, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "toggle_acceleration.py"))
    out = capsys.readouterr().out
    assert out.count("digit 7") == 7 and "fused into conv1" in out
    assert ("GPU mode: digit 7; on OpenCL: conv1" in out) == (caffe.acl.current_device() is not None)
