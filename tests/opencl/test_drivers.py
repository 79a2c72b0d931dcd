"""What stricter drivers than PoCL ask for."""

import os
import sys
import types

import numpy as np
import pyopencl
import pytest
from opencl_cases import CONVOLUTIONS, VARIABLE
from support import assert_close, layer, make_net, noise, run_layer, run_python, small_net, source

import caffe_lite as caffe
from caffe_lite.errors import DeviceError
from caffe_lite.support.memory import address_of
from caffe_lite.tools.devices import check_net
from caffe_lite.tools.nets.samples import KERNEL_NETS


@pytest.fixture(autouse=True)
def gpu_mode(device):
    caffe.set_mode_gpu()


@pytest.mark.parametrize("layers", [KERNEL_NETS["classifier"], CONVOLUTIONS["pointwise"]], ids=["teams", "tiles"])
def test_a_kernel_that_allows_only_small_groups_gets_them(device, monkeypatch, layers):
    monkeypatch.setenv(VARIABLE, "gpu")
    monkeypatch.setattr(device, "largest_group", 1024)
    monkeypatch.setattr(pyopencl.Kernel, "get_work_group_info", lambda *_: 32)
    verdict = check_net("small groups", layers)
    assert verdict.passed, verdict
    assert device.largest_group == 32


@pytest.mark.parametrize("variant", ["cpu4", "mobile"])
@pytest.mark.parametrize("pool, formula", [("AVE", np.mean), ("MAX", np.max)])
def test_a_large_plane_is_reduced_in_pieces(monkeypatch, variant, pool, formula):
    monkeypatch.setenv(VARIABLE, variant)
    x = 1 + noise(2, 3, 301, 300)
    y = run_layer("Pooling", x, on="opencl", pooling_param={"pool": pool, "global_pooling": True})
    assert_close(y, formula(np.float64(x), (2, 3), keepdims=True))


def test_a_large_plane_is_unpooled_whole():
    x = noise(1, 2, 600, 500)
    pooling = layer("Pooling", "x", "a mask", pooling_param={"kernel_size": 2, "stride": 2})
    net = make_net(source("x", x.shape), pooling, layer("Upsample", "a mask", "y", upsample_param={"scale": 2}))
    best = x.reshape(1, 2, 300, 2, 250, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
    np.testing.assert_array_equal(net.forward(x=x)["y"], np.where(x == best, x, 0))


def test_a_loop_that_the_driver_would_cut_short_is_refused(device, monkeypatch):
    monkeypatch.setattr(device, "longest_loop", 100)
    with pytest.raises(DeviceError, match="cut it short"):
        run_layer("ArgMax", noise(1, 200), on="opencl")


def test_shared_buffers_are_whole_lines_and_alone_over_their_memory(device, monkeypatch):
    made, make = [], pyopencl.Buffer

    def remembered(context, flags, size, over):
        made.extend([] if over is None else [(address_of(over), size, over)])
        return make(context, flags, size, over)

    monkeypatch.setattr(pyopencl, "Buffer", remembered)
    net = small_net(channels=3)
    for side in 11, 7, 5:  # the blob keeps its memory as it shrinks
        net.blobs["x"].reshape(1, 3, side, side)
        net.forward()
    assert bool(made) == device.shares_memory
    assert all(size % 64 == 0 for _, size, _ in made)
    assert len({address for address, _, _ in made}) == len(made)


def test_a_command_that_fails_later_is_an_error(monkeypatch):
    net, copy = small_net(), pyopencl.enqueue_copy
    net.forward()

    def failing(*args, **kwargs):
        return types.SimpleNamespace(real=copy(*args, **kwargs), command_execution_status=-5)

    monkeypatch.setattr(pyopencl, "enqueue_copy", failing)
    with pytest.raises(DeviceError, match="status -5"):
        net.forward(x=noise(1, 16, 12, 12))


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")
@pytest.mark.parametrize("trouble", ["damaged", "unwritable"])
def test_pyopencls_own_cache_is_not_needed(tmp_path, trouble):
    fill = "import pyopencl as cl; cl.Program(cl.create_some_context(False), '__kernel void f() {}').build().f"
    if trouble == "damaged":
        run_python(fill, XDG_CACHE_HOME=tmp_path, PYOPENCL_NO_CACHE=0)
        (database,) = tmp_path.glob("pytools/*.sqlite")
        os.truncate(database, 5000)
    else:
        (tmp_path / "pytools").touch()
    code = """
        import caffe_lite as caffe
        caffe.set_mode_gpu()
        net = caffe.Net(b'input: "x" input_shape { dim: 2 } layer { name: "y" type: "ReLU" bottom: "x" top: "y" }')
        print(*net.forward(x=[-1, 2])["y"], net.placement()["y"].backend)
    """
    done = run_python(code, XDG_CACHE_HOME=tmp_path, PYOPENCL_NO_CACHE=0)
    assert done.stdout.split() == ["0.0", "2.0", "opencl"]
