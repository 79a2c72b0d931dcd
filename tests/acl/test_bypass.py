"""Where layers run, why, and what happens when the device fails them."""

import json

import numpy as np
import pytest
from support import assert_close, layer, make_net, needs_posix, source

import caffe_lite as caffe
from caffe_lite import CaffeError, CaffeWarning, acl
from caffe_lite.acl.opencl.backend import OpenCLBackend
from caffe_lite.backend.counters import counters
from caffe_lite.errors import DeviceError

pytestmark = pytest.mark.usefixtures("device")

EVERY_LAYER = "conv1 relu1 conv2 join pool fc prob"
PLACEMENTS = [
    ({}, ""),
    ({"bypass": 0x14C}, "conv1 relu1 conv2 fc prob"),
    ({"bypass": "concat,pooling"}, "join pool"),
    ({"bypass": 0x80000000}, ""),
    ({"bypass": 0xFFFF}, EVERY_LAYER),
    ({"layers": "*1,prob"}, "conv1 relu1 prob"),
    ({"accelerate_layers": "conv*"}, "relu1 join pool fc prob"),
    ({"accelerate_layers": "conv*,fc", "layers": "conv2"}, "relu1 conv2 join pool prob"),
    ({"schedule": True}, "relu1 conv2 join"),
]


@pytest.mark.parametrize("flags, bypassed", PLACEMENTS, ids=str)
@pytest.mark.parametrize("scope", ["process", "net"])
def test_flags_move_layers_between_passes_and_keep_the_answer(net, on_cpu, scope, flags, bypassed):
    want = net.forward()["prob"].copy()
    with (acl if scope == "process" else net.acl).flags(mode="gpu", **flags):
        before = counters.downloads
        assert_close(net.forward()["prob"], want)
        assert on_cpu(net) == bypassed
        assert (counters.downloads == before) == (bypassed == EVERY_LAYER)
    assert on_cpu(net) == EVERY_LAYER


@pytest.mark.parametrize("mask, backend", [(0xFFFF, "cpu"), (0xFFFFFFFF, "cpu"), (0x1FFF, "opencl")])
def test_the_manuals_full_masks_cover_the_newer_classes(mask, backend):
    with acl.flags(mode="gpu", bypass=mask):
        assert make_net(source("x", (1, 2)), layer("PReLU", "x", "y")).placement()["y"].backend == backend


def test_naming_layers_to_accelerate_is_enough_to_put_them_on_the_device(build, on_cpu, python):
    net = build()
    net.acl.set_accelerate_layers("pool")
    assert on_cpu(net) == EVERY_LAYER.replace("pool ", "")
    with pytest.raises(CaffeError, match="conv9"):
        net.acl.set_accelerate_layers("conv9")
    script = "print(*[name for name, placed in load().placement().items() if placed.backend == 'opencl'])"
    assert python(script, CAFFE_LITE_ACCELERATE_LAYERS="conv*").stdout.split() == ["conv1", "conv2", "conv3"]


def test_the_first_reason_is_given():
    net = make_net(source("x", (1, 2)), layer("BatchNorm", "x", "bn"))
    norm = net.layer_dict["bn"]
    acl.set_schedule(True)
    steps = [
        (lambda: None, "fixed schedule"),
        (lambda: acl.set_bypass("bn"), "BYPASSACL"),
        (lambda: acl.set_accelerate_layers("x"), "not among the layers to accelerate (x)"),
        (lambda: acl.set_bypass_layers("b?"), '"b?"'),
        (lambda: setattr(norm, "force_bypass_acl_path", True), "force_bypass_acl_path"),
        (lambda: setattr(norm, "use_global_stats", False), "use_global_stats"),
        (caffe.set_mode_cpu, "CPU mode"),
    ]
    for step, reason in steps:
        step()
        assert reason in net.placement()["bn"].reason
        assert reason in norm.Bypass_acl([net.blobs["x"]], [net.blobs["bn"]])


@pytest.mark.parametrize(
    "kernel, channels, backend",
    [
        ([1], 200, "cpu"),
        ([5, 1], 200, "cpu"),
        ([3], 149, "cpu"),
        ([5, 3], 8, "cpu"),
        ([3], 150, "opencl"),
        ([5], 3, "opencl"),
    ],
)
def test_the_fixed_rule_for_convolutions(kernel, channels, backend):
    convolution = layer("Convolution", "x", "y", convolution_param={"num_output": 2, "kernel_size": kernel})
    net = make_net(source("x", (1, channels, 6, 6)), convolution)
    acl.set_schedule()
    assert net.placement()["y"].backend == backend
    acl.set_schedule(False)
    assert net.placement()["y"].backend == "opencl"


def test_random_dropout_bypasses():
    caffe.set_mode_gpu()
    net = make_net(source("x", (1, 500)), layer("Dropout", "x", "y"), phase=caffe.TRAIN)
    assert set(net.forward(x=np.ones((1, 500)))["y"].flat) == {0, 2}
    assert net.placement()["y"].backend == "cpu"


def test_a_name_with_commas_and_brackets_is_taken_as_it_stands():
    net = make_net(source("x", (1, 2)), layer("ReLU", "x", "y", "a,b[0]"))
    with net.acl.flags(mode="gpu", layers="a,b[0]"):
        assert net.placement()["a,b[0]"].backend == "cpu"


def test_a_layer_called_by_hand_configures_once_per_shape(rng, monkeypatch):
    relu, bottom, top, shapes = caffe.create_layer(layer("ReLU")), [caffe.Blob(2, 3)], [caffe.Blob()], []
    set_up = relu.SetupACLOperator
    monkeypatch.setattr(relu, "SetupACLOperator", lambda x, y: shapes.append(x[0].shape) or set_up(x, y))
    relu.SetUp(bottom, top)
    caffe.set_mode_gpu()
    for shape, forced in [((2, 3), False), ((2, 3), False), ((4, 5), False), ((6, 7), True)]:
        relu.force_bypass_acl_path = forced
        bottom[0].reshape(shape)
        bottom[0].data[...] = rng.standard_normal(shape)
        relu.Forward(bottom, top)
        assert_close(top[0].data, np.maximum(bottom[0].data, 0))
    assert shapes == [(2, 3), (4, 5)]


def fail(*_, **__):
    raise DeviceError("out of order\nand a long log")


@pytest.mark.parametrize("schedule", [False, "auto"])
@pytest.mark.parametrize("method, moved", [("softmax", "prob"), ("prepare", EVERY_LAYER)])
def test_a_failure_moves_layers_to_the_cpu_with_one_warning(net, schedule_cache, monkeypatch, schedule, method, moved):
    want = net.forward()["prob"].copy()
    monkeypatch.setattr(OpenCLBackend, method, fail)
    with (
        acl.flags(mode="gpu", strict=False, schedule=schedule),
        pytest.warns(CaffeWarning, match="out of order") as said,
    ):
        for _ in range(2):
            assert_close(net.forward()["prob"], want)
        failed = [
            name for name, placement in net.placement().items() if placement.reason == "OpenCL failed: out of order"
        ]
    assert [name for name in failed if "split" not in name] == moved.split() and len(said) == 1


def test_a_smaller_input_gets_another_try(net, on_cpu, monkeypatch):
    net.blobs["data"].reshape(2, 3, 8, 8)
    with acl.flags(mode="gpu", strict=False):
        with monkeypatch.context() as broken, pytest.warns(CaffeWarning):
            broken.setattr(OpenCLBackend, "softmax", fail)
            net.forward()
        assert on_cpu(net) == "prob"
        net.blobs["data"].reshape(1, 3, 8, 8)
        net.forward()
        assert on_cpu(net) == ""


def test_strict_mode_raises_and_the_next_pass_is_right(net, monkeypatch):
    want = net.forward()["prob"].copy()
    caffe.set_mode_gpu()
    with monkeypatch.context() as broken, pytest.raises(DeviceError, match=r'layer "prob".*out of order'):
        broken.setattr(OpenCLBackend, "softmax", fail)
        net.forward()
    assert_close(net.forward()["prob"], want)


def test_a_layer_called_by_hand_falls_back(monkeypatch):
    relu, blob = caffe.create_layer(layer("ReLU")), caffe.Blob(2)
    relu.SetUp([blob], [blob])
    blob.data[...] = -1, 2
    monkeypatch.setattr(OpenCLBackend, "elementwise", fail)
    with acl.flags(mode="gpu", strict=False), pytest.warns(CaffeWarning):
        relu.Forward([blob], [blob])
    assert blob.data.tolist() == [0, 2]


@needs_posix
def test_a_forked_child_warns_once_and_runs_on_the_cpu(python):
    script = """
        caffe.set_mode_gpu()
        net = load()
        want = net.forward()["prob"].copy()
        if not os.fork():
            caffe.set_mode_gpu()
            print(abs(net.forward()["prob"] - want).max() < 1e-5, net.placement()["conv1"].backend, flush=True)
            os._exit(0)
        os.wait()
        print(net.placement()["conv1"].backend)
    """
    result = python(script)
    assert result.stdout == "True cpu\nopencl\n"
    assert result.stderr.count("CaffeWarning") == 1 and "forked" in result.stderr


def test_a_device_is_chosen_by_name_or_refused_with_the_list(device):
    with acl.flags(device=device.name):
        assert acl.current_device().name == device.name
    with pytest.raises(CaffeError, match="the devices are 0"):
        caffe.set_device(len(acl.list_devices()))


def test_a_saved_placement_comes_back_and_yields_to_the_flags(build, on_cpu, tmp_path):
    path, net = tmp_path / "placement.json", build()
    with acl.flags(mode="gpu", bypass="conv"):
        build().save_placement(path)
    assert json.loads(path.read_text())["layers"]["conv2"] == {"side": "cpu"}
    net.load_placement(path)
    assert on_cpu(net) == "conv1 conv2" and net.placement()["fc"].reason == "the loaded placement"
    with acl.flags(schedule=True, bypass="fc"):
        assert on_cpu(net) == "conv1 conv2 fc"
    net.acl.reset()
    assert on_cpu(net) == EVERY_LAYER
