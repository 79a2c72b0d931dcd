import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.acl.catalogue import all_creators
from caffe_lite.cpu import backend as cpu_backend
from caffe_lite.cpu import chain
from caffe_lite.cpu.target import target
from caffe_lite.quantization import choice

SHARED = Path(__file__).resolve().parents[2] / "shared"
all_creators()  # tests that copy the registry need it whole


@pytest.fixture(autouse=True)
def default_settings():
    """Strict mode, so that a kernel that fails to build cannot pass as one that ran."""
    threads = caffe.get_num_threads()
    acl.set_strict(True)
    yield
    caffe.set_mode_cpu()
    caffe.set_precision("float32")
    caffe.set_num_threads(threads)


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and nets, which are other people's files and not part of the project."""
    if not (SHARED / "models").is_dir():
        pytest.skip("the real models are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def device():
    found = acl.current_device()
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no working OpenCL device")
    return found


@pytest.fixture(params=["cpu", "opencl"])
def backend(request):
    """Runs a test once on each path, with the mode set to match."""
    if request.param == "opencl":
        request.getfixturevalue("device")
        caffe.set_mode_gpu()
    return request.param


@pytest.fixture
def small_cache(monkeypatch):
    """So that small maps are chained."""
    monkeypatch.setattr(chain, "target", lambda: target()._replace(cache_floats=1 << 15))
    monkeypatch.setattr(chain, "_MOST_REPEATED", 0.5)
    monkeypatch.setattr(cpu_backend, "target", lambda: target()._replace(cache_floats=1 << 11))


@pytest.fixture(params=[(16, 32), (8, 16), (4, 32)], ids=["AVX-512", "AVX2", "NEON"])
def any_tiles(request, monkeypatch):
    """Each instruction set's tiles in turn. LLVM splits vectors that are too wide, so any processor can run them."""
    lanes, registers = request.param
    _pretend(monkeypatch, target()._replace(lanes=lanes, registers=registers))


def _pretend(monkeypatch, other):
    for name, module in sys.modules.items():
        if name.startswith("caffe_lite.cpu.") and name != target.__module__ and vars(module).get("target") is target:
            monkeypatch.setattr(module, "target", lambda: other)


BYTE_DOTS = {  # the lanes, the registers and the features
    "AVX-512 VNNI": (16, 32, "+avx2,+avx512bw,+avx512vnni"),
    "AVX-512": (16, 32, "+avx2,+avx512bw"),
    "AVX-VNNI": (8, 16, "+avx2,+avxvnni"),
    "AVX2": (8, 16, "+avx2"),
    "sdot": (4, 32, "+dotprod"),
    "portable": (4, 32, ""),
}


@pytest.fixture(params=BYTE_DOTS.values(), ids=BYTE_DOTS)
def any_byte_dot(request, monkeypatch):
    """Each way to multiply bytes that this processor has, with its tiles. Gives the largest weight that it takes."""
    lanes, registers, features = request.param
    if not set(features.split(",")) <= {"", *target().features.split(",")}:
        pytest.skip(f"this processor lacks one of {features}")
    other = target()._replace(lanes=lanes, registers=registers, features=features)
    _pretend(monkeypatch, other)
    return 64 if other.byte_dot == "pairs" else 127


@pytest.fixture
def int8_gains(monkeypatch):
    """A clock for `quantize`, by which each layer gains from int8. Set `.gain` below 0 for the opposite."""
    clock = SimpleNamespace(gain=0.001)

    def layer_seconds(trials, case):
        for trial in trials:
            trial.run(*case)
        positions = range(len(trials[0].bench.layers))
        return [{p: 0.002 - clock.gain * (p in trial.granted) for p in positions} for trial in trials]

    monkeypatch.setattr(choice, "layer_seconds", layer_seconds)
    monkeypatch.setattr(choice, "pass_seconds", lambda *given: [sum(own.values()) for own in layer_seconds(*given)])
    return clock


@pytest.fixture
def frequent_switches():
    """Between threads, so that a race shows in a short test."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
