"""What the backend uploads, builds, allocates and caches, and how it fails."""

import dataclasses
import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl
import pytest
from click.testing import CliRunner
from support import assert_close, layer, make_net, needs_posix, source

import caffe_lite as caffe
from caffe_lite.acl.opencl import devices, memory, replay, sources, tuning
from caffe_lite.backend.counters import counters
from caffe_lite.cli import main
from caffe_lite.errors import CaffeError, DeviceError
from caffe_lite.support import cache
from caffe_lite.tools import devices as device_tools
from caffe_lite.tools.nets.samples import random_net

WORK = "uploads", "downloads", "builds", "allocations"


@pytest.fixture(params=["as the device says", "separate memory"])
def gpu_mode(request, device, monkeypatch):
    if request.param == "separate memory":
        monkeypatch.setattr(device, "shares_memory", False)
    caffe.set_mode_gpu()


def chain(length=3, size=8):
    param = {"num_output": 16, "kernel_size": [1]}
    convolutions = [layer("Convolution", f"x{i}", f"x{i + 1}", convolution_param=param) for i in range(length)]
    return random_net([source("x0", (1, 16, size, size)), *convolutions])


def work_of(action):
    before = dataclasses.replace(counters)
    action()
    return {name: count for name in WORK if (count := getattr(counters, name) - getattr(before, name))}


def on_cpu(net):
    with net.acl.flags(mode="cpu"):
        return net.forward()[net.outputs[0]].copy()


def test_a_steady_pass_only_crosses_once_each_way(gpu_mode):
    net = chain()
    net.forward()
    assert work_of(net.forward) == {"uploads": 1, "downloads": 1}


def test_a_steady_pass_of_resnet_50(device, shared):
    caffe.set_mode_gpu()
    net = caffe.Net(str(shared / "nets/resnet50.prototxt"), caffe.TEST)
    net.forward()
    assert work_of(net.forward) == {"uploads": 1, "downloads": 1}


def test_other_shapes_reuse_weights_and_tables_and_survive_growing_memory(gpu_mode, rng):
    net = chain()
    net.forward()
    for size in 12, 8, 20, 12, 5:
        net.blobs["x0"].reshape(1, 16, size, size)
        net.blobs["x0"].data[...] = rng.standard_normal((1, 16, size, size))
        want = on_cpu(net)
        assert work_of(net.forward)["uploads"] == 1
        assert_close(net.blobs["x3"].data, want)


def test_temporaries_take_turns_in_device_memory(gpu_mode):
    net = chain(length=12)
    net.forward()
    assert len(net.internals.executor.workspace.device_memory[devices.current_device()].slots) == 2


def test_nets_run_in_several_threads_at_once(gpu_mode):
    nets = [chain(size=size) for size in (5, 9, 16, 23)]
    wanted = [on_cpu(net) for net in nets]
    with ThreadPoolExecutor(4) as threads:
        passes = threads.map(lambda net: [net.forward()["x3"].copy() for _ in range(20)], nets)
        for results, want in zip(passes, wanted):
            assert_close(np.stack(results), np.stack([want] * 20))


def test_a_buffer_over_the_devices_limit_blames_its_layer(device, monkeypatch):
    caffe.set_mode_gpu()
    wide = layer("Convolution", "a", "wide", convolution_param={"num_output": 4096, "kernel_size": [1]})
    net = random_net([source("x", (1, 4, 32, 32)), layer("TanH", "x", "a"), wide, layer("ReLU", "wide", "y")])
    monkeypatch.setattr(device, "largest_buffer", 1 << 20)
    with pytest.raises(DeviceError, match="wide.*needs a buffer of 16 MiB"):
        net.forward()


def test_a_kernel_that_does_not_build_blames_its_layer_and_quotes_the_compiler(device, monkeypatch):
    caffe.set_mode_gpu()
    broken = sources.source("pooling")._replace(text="#error out of order")
    monkeypatch.setattr("caffe_lite.acl.opencl.backend.source", lambda name: broken)
    pooling = layer("Pooling", "a", "y", pooling_param={"kernel_size": 2})
    with pytest.raises(DeviceError, match=r'(?s)layer "y".*kernel pooling.*out of order'):
        random_net([source("x", (1, 8, 4, 4)), layer("TanH", "x", "a"), pooling]).forward()


def test_kernels_are_enqueued_without_python_until_one_is_refused(device, monkeypatch):
    def spy(*arguments):
        from_python.append(arguments)
        return enqueue(*arguments)

    def oversized(kernel, device, launch):
        set_up(kernel, device, launch)
        if launch.source.name == "pooling":
            kernel.items = kernel.group = 2 * device.largest_group

    from_python, enqueue, set_up = [], pyopencl.enqueue_nd_range_kernel, replay.Kernel.__init__
    monkeypatch.setattr(pyopencl, "enqueue_nd_range_kernel", spy)
    caffe.set_mode_gpu()
    pooling = layer("Pooling", "a", "y", pooling_param={"kernel_size": 2})
    layers = [source("x", (1, 8, 4, 4)), layer("TanH", "x", "a"), pooling]
    assert random_net(layers).forward(x=np.ones((1, 8, 4, 4)))["y"] == pytest.approx(np.tanh(1))
    assert not from_python
    monkeypatch.setattr(replay.Kernel, "__init__", oversized)
    with pytest.raises(DeviceError, match=r'layer "y".*INVALID_WORK'):
        random_net(layers).forward()


def test_programs_come_from_the_cache_and_a_useless_entry_is_only_a_miss(device, monkeypatch, tmp_path):
    def stored_after_opening():
        devices.Device(device.info, device.handle)
        (entry,) = cache.folder().glob("opencl-probe-*")
        return entry.name, entry.stat().st_ino

    monkeypatch.setenv("CAFFE_LITE_CACHE", str(tmp_path))
    name, first = stored_after_opening()
    assert stored_after_opening() == (name, first)
    cache.store(name, b"not a program")
    stored_after_opening()
    assert cache.load(name) != b"not a program"


def test_tuning_keeps_the_fastest_choice_for_later_processes(device, monkeypatch, tmp_path):
    def made_up(backend, convolution, choice):
        assert 0 < measure(backend, convolution, choice) < float("inf")
        tried.append(choice)
        return 1 if len(tried) == 2 else 2

    def spy(*arguments):
        chosen.append(choose(*arguments))
        return chosen[-1]

    tried, chosen, measure, choose = [], [], tuning.seconds, tuning.choose
    monkeypatch.setenv("CAFFE_LITE_CACHE", str(tmp_path))
    for name, value in {
        "seconds": made_up,
        "choose": spy,
        "_known": {},
        "_TRIED_ON_GPU": 3,
        "_TRIED_ON_CPU": 3,
    }.items():
        monkeypatch.setattr(tuning, name, value)
    caffe.set_mode_gpu()
    net = chain(length=1)
    net.forward()
    device_tools.tune_kernels(net)
    tuning._known.clear()
    monkeypatch.setenv("CAFFE_LITE_TUNE", "1")
    assert_close(chain(length=1).forward()["x1"], on_cpu(net))
    assert chosen == [tried[0], tried[1], tried[1]] and len(tried) == 3


@pytest.mark.parametrize(
    "variable", ["DIRECTCONV", "CAFFE_LITE_TUNE", "CAFFE_LITE_OPENCL_VARIANT", "CAFFE_LITE_DEVICE"]
)
def test_a_value_that_is_not_understood_is_refused(device, monkeypatch, variable):
    caffe.set_mode_gpu()
    monkeypatch.setenv(variable, "bogus")
    with pytest.raises(CaffeError, match="'bogus'"):
        chain(size=3).forward()


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_posix
def test_a_forked_child_settles_blobs_frees_nets_and_exits_without_the_device(device):
    code = """if True:
        import gc, os, sys
        import caffe_lite as caffe
        from caffe_lite.acl.opencl import devices
        from caffe_lite.tools.nets.samples import KERNEL_NETS, random_net
        net = random_net(KERNEL_NETS["formulas"])
        caffe.set_mode_gpu()
        net.forward()
        if not os.fork():
            print(devices.current_device(), "spawn" in devices.why_no_device(), abs(net.blobs["a"].data).max() > 0.5)
            del net
            gc.collect()
            sys.exit(0)
        print(os.wait()[1], net.forward()["y"].std().round(2))
    """
    assert python(code).split() == ["None", "True", "True", "0", "1.0"]


def test_without_pyopencl_device_0_is_accepted_and_the_command_says_what_to_install():
    code = """if True:
        import sys
        sys.modules["pyopencl"] = None
        import caffe_lite as caffe
        from caffe_lite.cli import main
        caffe.set_device(0)
        main(["device_query", "-gpu", "0"])
    """
    said = python(code)
    assert "pyopencl cannot be imported" in said and "pocl-opencl-icd" in said


@pytest.mark.parametrize("tolerance, status", [(1e-4, 0), (-1, 1)])
def test_the_check_command_reports_each_answer(device, monkeypatch, tolerance, status):
    monkeypatch.setattr(device_tools, "KERNEL_NETS", {"formulas": device_tools.KERNEL_NETS["formulas"]})
    monkeypatch.setattr(device_tools, "TYPICAL_LAYERS", {"tanh": lambda n: device_tools.KERNEL_NETS["formulas"][:2]})
    monkeypatch.setattr(device_tools, "_TOLERANCE", tolerance)
    result = CliRunner().invoke(main, ["devices", "--check", "--json"])
    report, _ = json.JSONDecoder().raw_decode(result.stdout[result.stdout.index("{") :])
    assert result.exit_code == status
    assert [found["name"] for found in report["devices"] if found["in_use"]] == [device.name]
    assert [(check["passed"], bool(check["opencl_seconds"])) for check in report["checks"]] == [
        (not status, False),
        (not status, True),
    ]
    assert ("WRONG" in CliRunner().invoke(main, ["devices", "--check"]).output) == bool(status)


@pytest.mark.parametrize("method", ["infer", "forward"])
def test_the_arrays_of_earlier_sizes_are_let_go(device, method):
    net = make_net(source("x", (1, 4, 8, 8)), layer("ReLU", "x", "y"))
    net.acl.set_mode_gpu()
    tracemalloc.start()
    try:
        for width in range(100, 130):
            net.blobs["x"].reshape(1, 4, 100, width)
            getattr(net, method)(x=(x := np.ones((1, 4, 100, width), np.float32)))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 15 * x.nbytes


def test_freeing_a_buffer_runs_no_python_in_which_ctrl_c_would_be_swallowed(device):
    buffers, called = [memory.scratch(device, 64), memory.constant(device, np.float32([1, 2, 3, 99]))], []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    del buffers
    sys.setprofile(None)
    assert called == []
