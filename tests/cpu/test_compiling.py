"""What is compiled when, and by whom."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support import needs_posix, run_python

import caffe_lite as caffe
from caffe_lite.cpu import backend as cpu_backend
from caffe_lite.cpu import linking, loader

# A net with more kernels than one process is left to compile alone.
NET = """
    import logging, sys
    import numpy as np
    import caffe_lite as caffe
    from support import convolution, layer, make_net, noise, source

    caffe.set_random_seed(1)
    caffe.set_num_threads(2)
    net = make_net(
        source("x", (1, 3, 40, 40)), convolution("x", "a", 32, 3, 2), convolution("a", "b", 32, 3, groups=32),
        convolution("b", "c", 64), layer("ReLU", "c", "c", "relu"), convolution("c", "d", 64, 3),
        layer("Pooling", "d", "e", pooling_param={"kernel_size": 3, "stride": 2}), convolution("e", "y", 128),
    )
    run = lambda *shape: net.infer(x=noise(*shape))["y"]
"""
CHECKSUM = NET + "    print(run(1, 3, 40, 40).tobytes().hex())"

OTHER_SIZES = """
    from caffe_lite.cpu import compiling
    compiled, compile_all = [], compiling.compile_all
    compiling.compile_all = lambda jobs, keep: (compiled.extend(job.symbol for job in jobs), compile_all(jobs, keep))
"""


def test_other_sizes_compile_nothing(tmp_path):
    sizes = """
    run(1, 3, 40, 40)
    assert compiled
    compiled.clear()
    for batch, height, width in (1, 5, 5), (1, 6, 90), (3, 17, 9), (8, 33, 64), (1, 500, 700), (2, 224, 224):
        run(batch, 3, height, width)
    assert not compiled, compiled
    """
    run_python(NET + OTHER_SIZES + sizes, CAFFE_LITE_CACHE=tmp_path)


def test_other_sizes_of_the_real_models_ask_for_no_other_kernel(shared, rng):
    for prototxt in sorted((shared / "models").glob("*/*.prototxt")):
        loader.kernel.cache_clear()  # so that no model profits from another's
        cpu_backend._foresee.cache_clear()
        net = caffe.Net(prototxt, caffe.TEST)
        shapes = {name: np.array(net.blobs[name].shape) for name in net.inputs}
        net.forward()
        asked_for = loader.kernel.cache_info().currsize
        for trial in range(20):
            for name, shape in shapes.items():
                sides = rng.integers(shape[2:] // 2 + 1, 2 * shape[2:]) if trial % 4 else shape[2:]
                net.blobs[name].reshape(1 + trial % 5, *shape[1:2], *sides)
            try:
                net.reshape()
            except caffe.CaffeError:  # an InnerProduct fixes the size
                for name, shape in shapes.items():
                    net.blobs[name].reshape(1 + trial, *shape[1:])
            net.forward()
        assert loader.kernel.cache_info().currsize == asked_for, prototxt


@pytest.mark.parametrize("helper", ["raise SystemExit", "print(1)"])
def test_a_helper_that_fails_costs_only_time(tmp_path, helper):
    broken = f"    from caffe_lite.cpu import compiling; compiling._HELPER = {json.dumps(helper)}\n"
    assert run_python(broken + CHECKSUM, CAFFE_LITE_CACHE=tmp_path).stdout == run_python(CHECKSUM).stdout


def test_helpers_share_the_work(tmp_path):
    count = """
    from caffe_lite.cpu.compiling import Job
    own, run_job = [], Job.run
    Job.run = lambda job: (own.append(job), run_job(job))[1]
    run(1, 3, 40, 40)
    assert 0 < len(own) < len(compiled)
    """
    run_python(NET + OTHER_SIZES + count, CAFFE_LITE_CACHE=tmp_path)


@needs_posix
def test_a_terminal_shows_a_progress_bar(tmp_path):
    script = "from support import small_net; small_net().forward()"
    paths = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
    environment = os.environ | {"PYTHONPATH": paths, "CAFFE_LITE_CACHE": str(tmp_path), "TERM": "xterm"}
    screen, terminal = os.openpty()
    shown = b""
    with subprocess.Popen([sys.executable, "-c", script], stderr=terminal, env=environment) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as output, pytest.raises(OSError):  # which is how a terminal ends
            while True:
                shown += output.read(4096)
    assert process.returncode == 0 and b"Compiling kernels" in shown


@pytest.mark.parametrize("setting", ["NUMBA_DISABLE_JIT=1", "NUMBA_OPT=0", "NUMBA_BOUNDSCHECK=1"])
def test_numbas_settings_for_debugging_change_no_kernel(tmp_path, setting):
    script = """
        from caffe_lite.cpu.loader import kernel
        kernel("top_k").code
    """
    run_python(script, CAFFE_LITE_CACHE=tmp_path / "plain")
    run_python(script, CAFFE_LITE_CACHE=tmp_path / "set", **dict([setting.split("=")]))
    plain, changed = ([file.read_bytes() for file in (tmp_path / name).rglob("top_k*")] for name in ("plain", "set"))
    assert plain == changed != []


def test_code_for_macos_may_call_its_fill_function(monkeypatch):
    library = mock.Mock(**dict.fromkeys([*linking.system_functions(), "usleep", "memset_pattern16", "bzero"], 8))
    monkeypatch.setattr(linking, "_c_library", lambda: library)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert linking.system_functions.__wrapped__()["memset_pattern16"] == 8
