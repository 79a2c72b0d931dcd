"""Small nets for tests."""

import io
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import formulas
import numpy as np
import pytest

import caffe_lite as caffe
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX: its processes, signals or files")


def layer(kind, bottoms=(), tops=(), name=None, **fields):
    """A LayerParameter; bottoms and tops may be names separated by spaces. It is named after its first top."""
    bottoms, tops = (names.split() if isinstance(names, str) else list(names) for names in (bottoms, tops))
    return LayerParameter(name=name or (tops or [kind])[0], type=kind, bottom=bottoms, top=tops, **fields)


def source(name, shape):
    return layer("Input", (), name, input_param={"shape": [{"dim": list(shape)}]})


def make_net(*layers, weights=None, phase=caffe.TEST, **fields):
    """`weights` maps layer names to lists of arrays."""
    net = caffe.Net(NetParameter(layer=layers, **fields), phase)
    for name, arrays in (weights or {}).items():
        assert [blob.shape for blob in net.params.get(name, [])] == [np.shape(array) for array in arrays]
        for blob, array in zip(net.params.get(name, []), arrays):
            blob.data[...] = array
    return net


def trained(net):
    """The net, with its fillers' values loaded as its weights, so that the tools answer from it."""
    wiring = net.internals.wiring
    wiring.set_weights({layer: [blob.read().copy() for blob in layer.blobs] for layer in wiring.layers})
    return net


def run_layer(kind, *inputs, on, weights=(), tops=1, phase=caffe.TEST, **fields):
    """One layer's top, or its list of tops. Fails unless it really ran `on` that backend."""
    bottoms, outputs = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(tops)]
    sources = [source(name, np.shape(x)) for name, x in zip(bottoms, inputs)]
    subject = layer(kind, bottoms, outputs, "subject", **fields)
    net = make_net(*sources, subject, weights={"subject": weights} if len(weights) else None, phase=phase)
    results = net.forward(**dict(zip(bottoms, inputs)))
    assert net.placement()["subject"].backend == on
    return results["y0"] if tops == 1 else [results[name] for name in outputs]


def assert_close(got, want, tolerance=2e-5):
    """The same shape, and no value off by more than `tolerance` times the largest expected."""
    want = np.asarray(want, float)
    assert np.shape(got) == want.shape
    largest = np.abs(want[np.isfinite(want)]).max(initial=1e-6)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)


def run_python(code, *arguments, **environment):
    """Run a script in a new interpreter that can import this module, and return the finished process."""
    paths = os.pathsep.join([str(Path(__file__).parent), str(Path(caffe.__file__).parents[1])])
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": paths} | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


def small_net(channels=16, side=12):
    """A seeded convolution, ReLU and pooling that take any input size."""
    caffe.set_random_seed(1)
    convolution = {"num_output": channels, "kernel_size": [1], "weight_filler": {"type": "xavier"}}
    return make_net(
        source("x", (1, channels, side, side)),
        layer("Convolution", "x", "conv", convolution_param=convolution),
        layer("ReLU", "conv", "relu"),
        layer("Pooling", "relu", "y", pooling_param={"kernel_size": 2, "stride": 2}),
    )


def check_small_net(net, side=12, seed=0):
    """Run `small_net` on random values, and compare with its formula."""
    x = np.random.default_rng(seed).standard_normal((1, net.blobs["x"].channels, side, side), np.float32)
    net.blobs["x"].reshape(*x.shape)
    got = net.forward(x=x)["y"]
    linear = np.maximum(formulas.convolve(x, net.params["conv"][0].data), 0)
    assert_close(got, linear.reshape(1, -1, side // 2, 2, side // 2, 2).max((3, 5)))


def convolution(bottom, top, outputs, kernel=1, stride=1, groups=1, kind="Convolution", tied="", **more):
    """With random weights and no bias, padded to keep the size at the stride 1. `tied` names its weights."""
    param = {"num_output": outputs, "kernel_size": [kernel], "stride": [stride], "pad": [kernel // 2], "group": groups}
    param |= {"bias_term": False, "weight_filler": {"type": "xavier"}, **more}
    return layer(kind, bottom, top, convolution_param=param, param=[{"name": tied}] if tied else [])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def plan_of(net):
    text = io.StringIO()
    net.print_plan(text)
    return text.getvalue()


def beside(background, foreground, times):
    """Call one function so many times while another thread keeps calling the other."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            background()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            for _ in range(times):
                foreground()
        finally:
            done.set()
        repeating.result()
