"""Every kernel in the variants for CPUs and GPUs, against the CPU path, which is itself tested against formulas."""

import os
import re
import shutil
import subprocess
import sys
from importlib import resources

import numpy as np
import opencl_cases
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe
from caffe_lite.acl.opencl.backend import OpenCLBackend
from caffe_lite.backend.program import Program, Workspace
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.options import Options
from caffe_lite.support.memory import Block
from caffe_lite.tools.nets.samples import random_net

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("variant", ["cpu8", "cpu16", "gpu"])
def test_every_convolution_method_with_a_whole_epilogue(monkeypatch, variant):
    monkeypatch.setenv(opencl_cases.VARIABLE, variant)
    found = opencl_cases.verdicts("whole vectors")
    assert {opencl_cases.method(choice)[0] for choice, _ in found} == {0, 2, 4}
    assert [(method, verdict) for method, verdict in found if not verdict.passed] == []


@pytest.mark.parametrize("variant, precision", [("cpu8", "float32"), ("gpu", "float32"), ("gpu", "float16")])
def test_oclgrind_finds_no_invalid_access_or_race(variant, precision):
    if not shutil.which("oclgrind"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("oclgrind is not installed")
    command = ["oclgrind", "--data-races", sys.executable, opencl_cases.__file__, variant, precision]
    environment = {name: value for name, value in os.environ.items() if name != "CAFFE_LITE_DEVICE"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert re.sub(r"caffe_lite: compiling.*\n|\d+ warnings? generated.\n", "", done.stderr) == ""
    heading, used = done.stdout.split(":")
    assert "Oclgrind" in heading
    files = (resources.files("caffe_lite.acl") / "kernels").iterdir()
    kernels = {file.name.removesuffix(".cl") for file in files if file.name.endswith(".cl")}
    assert kernels - set(used.split()) == {"skipping_product" if variant == "gpu" else "staged_convolution"}


def test_strides_of_any_sign_and_more_axes_than_the_kernel_has_loops(rng):
    program, shape = Program(Workspace(), Options(threads=1)), (2,) * 9 + (3,)
    ops, x, y = OpenCLBackend(program), Block.allocate(1536), Block.allocate(1024)
    x.array[:] = rng.standard_normal(1536)
    view = Tensor.over(program.bind(1536), shape).narrow(9, 2, 2, -2).permute(*reversed(range(10)))
    ops.send(ops.receive(view), Tensor.over(program.bind(1024), view.shape))
    program.link()
    program.run([x, y])
    np.testing.assert_array_equal(y.array.reshape(view.shape), x.array.reshape(shape)[..., ::-2].T)


def test_lrn_over_more_channels_than_one_patch(rng):
    caffe.set_mode_gpu()
    x = rng.standard_normal((1, 1027, 1, 2), dtype=np.float32)
    squares = np.pad(x.astype(float) ** 2, [(0, 0), (2, 2), (0, 0), (0, 0)])
    want = x / (1 + sum(squares[:, i : i + 1027] for i in range(5)) / 5) ** 0.75
    assert_close(run_layer("LRN", x, on="opencl"), want)


def test_float16_rounds_maps_and_weights_but_sums_in_float32():
    caffe.set_mode_gpu()
    caffe.set_precision("float16")
    x, weights = np.ones((1, 4096, 2, 2)), np.full((8, 4096, 1, 1), 1 / 3)
    param = {"num_output": 8, "kernel_size": [1], "bias_term": False}
    y = run_layer("Convolution", x, on="opencl", weights=[weights], convolution_param=param)
    np.testing.assert_array_equal(y, np.float32(4096 * np.float16(1 / 3).item()))  # a sum in half would stop at 1024


def test_float16_keeps_indices_whole_even_beside_a_convolution():
    caffe.set_precision("float16")
    net = random_net([
        source("x", (1, 1, 64, 64)),
        layer("Pooling", "x", "largest mask", pooling_param={"kernel_size": 2, "stride": 2}),
        layer("Convolution", "largest", "features", convolution_param={"num_output": 7, "kernel_size": [1]}),
        layer("Concat", "features mask", "y"),
    ])  # fmt: skip
    want = net.forward()["y"][0, -1].copy()
    caffe.set_mode_gpu()
    assert (want != want.astype(np.float16)).any()
    np.testing.assert_array_equal(net.forward()["y"][0, -1], want)


def test_directconv_rules_out_winograd(monkeypatch):
    def algorithm():
        net = make_net(
            source("x", (1, 128, 112, 112)),
            layer("Convolution", "x", "y", convolution_param={"num_output": 128, "kernel_size": [3], "pad": [1]}),
        )
        return net.profile(repeats=1).layers[-1].algorithm

    caffe.set_mode_gpu()
    assert "winograd" in algorithm()
    monkeypatch.setenv("DIRECTCONV", "1")
    assert "direct" in algorithm() and "winograd" not in algorithm()
