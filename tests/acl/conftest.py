import gc
import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from support import layer, make_net, source

from caffe_lite import acl
from caffe_lite.support import cache

VARIABLES = [
    "BYPASSACL",
    "ENABLESCHEDULE",
    "LOGACL",
    "CAFFE_LITE_BYPASS_LAYERS",
    "CAFFE_LITE_ACCELERATE_LAYERS",
    "CAFFE_LITE_STRICT",
    "CAFFE_LITE_MODE",
]
GAUSSIAN = {"type": "gaussian", "std": 0.2}


@pytest.fixture(autouse=True)
def default_flags(default_settings, monkeypatch):
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    with acl.flags():
        yield


@pytest.fixture
def build():
    """Makes a net with a fused chain, a fork and a join, and gives it an input."""

    def convolution(name, bottom, kernel):
        param = {"num_output": 8, "kernel_size": [kernel], "pad": [kernel // 2], "weight_filler": GAUSSIAN}
        return layer("Convolution", bottom, name, convolution_param=param)

    def make(size=8):
        net = make_net(
            source("data", (1, 3, size, size)),
            convolution("conv1", "data", 5),
            layer("ReLU", "conv1", "conv1", "relu1"),
            convolution("conv2", "conv1", 1),
            layer("Concat", "conv1 conv2", "join"),
            layer("Pooling", "join", "pool", pooling_param={"pool": "AVE", "global_pooling": True}),
            layer("InnerProduct", "pool", "fc", inner_product_param={"num_output": 4, "weight_filler": GAUSSIAN}),
            layer("Softmax", "fc", "prob"),
        )
        net.blobs["data"].data[...] = np.random.default_rng(0).standard_normal((1, 3, size, size))
        return net

    return make


@pytest.fixture
def net(build):
    return build()


@pytest.fixture
def on_cpu():
    """The computing layers of a net that are on the CPU, as one string."""

    def names(net):
        placed = [(k, v) for k, v in net.placement().items() if net.layer_dict[k].type not in ("Input", "Split")]
        return " ".join(name for name, placement in placed if placement.backend == "cpu")

    return names


@pytest.fixture
def schedule_cache(monkeypatch):
    """An empty cache for measured placements alone, so that kernels need not be compiled again."""
    entries = {}
    stand_in = SimpleNamespace(digest=cache.digest, load=entries.get, store=entries.__setitem__)
    monkeypatch.setattr("caffe_lite.acl.schedule.measured.cache", stand_in)
    return entries


@pytest.fixture
def no_other_nets():
    gc.collect()


@pytest.fixture
def python():
    """Runs a script in a new process, with the demo's net as `load()`."""

    def run(script, **environment):
        prelude = (
            "import os, sys, caffe_lite as caffe\nfrom caffe_lite import acl, demo\n"
            "load = lambda: caffe.Net(demo.PROTOTXT, caffe.TEST, weights=demo.CAFFEMODEL)\n"
        )
        command = [sys.executable, "-W", "always", "-c", prelude + textwrap.dedent(script)]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        return result

    return run
