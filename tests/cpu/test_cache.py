"""The cache of machine code: a warm process needs no compiler, and nothing wrong with the cache is fatal."""

import os
import platform
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import needs_posix, run_python

from caffe_lite.support import cache

RELU = """
    import sys
    import numpy as np
    from support import run_layer
    assert run_layer("ReLU", np.array([[-1, 2]]), on="cpu").tolist() == [[0, 2]]
    print("caffe_lite.cpu.compiling" in sys.modules, "pyopencl" in sys.modules)
"""


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    cold = run_python(RELU, CAFFE_LITE_CACHE=folder)
    assert cold.stdout.split() == ["True", "False"]
    assert "compiling" in cold.stderr and str(folder) in cold.stderr
    return folder


def test_a_warm_process_compiles_nothing(filled):
    warm = run_python(RELU, CAFFE_LITE_CACHE=filled)
    assert (warm.stdout.split(), warm.stderr) == (["False", "False"], "")


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="elsewhere LLVM links the code")
def test_a_warm_process_loads_neither_llvm_nor_what_its_net_does_not_name(filled):
    loaded = run_python(RELU + "    print(*sys.modules)", CAFFE_LITE_CACHE=filled).stdout.split()
    assert "caffe_lite.layers.relu" in loaded
    assert not {"llvmlite.binding", "numba", "caffe_lite.acl.opencl", "caffe_lite.layers.pooling"} & set(loaded)


def test_damaged_entries_are_replaced(filled, tmp_path):
    folder = shutil.copytree(filled, tmp_path / "cache")
    for number, entry in enumerate(sorted(folder.glob("*/*"))):
        content = entry.read_bytes()
        entry.write_bytes([b"", content[:-9], content[:40] + bytes(20) + content[60:]][number % 3])
    assert run_python(RELU, CAFFE_LITE_CACHE=folder).stdout.startswith("True")
    assert run_python(RELU, CAFFE_LITE_CACHE=folder).stdout.startswith("False")


def test_eight_processes_fill_one_cache(filled, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: run_python(RELU, CAFFE_LITE_CACHE=tmp_path), range(8)))
    assert {entry.name for entry in tmp_path.glob("*/*")} == {entry.name for entry in filled.glob("*/*")}
    assert run_python(RELU, CAFFE_LITE_CACHE=tmp_path).stdout.startswith("False")


@needs_posix
def test_a_home_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    home = tmp_path / "file" / "home"
    assert "CAFFE_LITE_CACHE" in run_python(RELU, CAFFE_LITE_CACHE="", HOME=home, XDG_CACHE_HOME="").stderr


@needs_posix
def test_a_folder_that_others_can_write_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_CACHE", str(tmp_path))
    cache.store("entry", b"code")
    assert cache.load("entry") == b"code"
    os.chmod(tmp_path / cache.FORMAT, 0o777)
    assert cache.load("entry") is None


def test_every_kernel_runs_from_the_cache_without_numba():
    """The loader would crash on a symbol that only Numba supplies. The first run fills whatever is missing."""
    tests = Path(__file__).parents[1]
    chosen = [tests / "layers", tests / "cpu" / "test_chains.py", tests / "test_conformance.py"]
    script = """
        import sys, pytest
        if sys.argv[1] == "without":
            sys.modules["numba.core"] = None
        sys.exit(pytest.main(["-qx", "-p", "no:cacheprovider", "-k", "not opencl and not bypassed", *sys.argv[2:]]))
    """
    for numba in "with", "without":
        run_python(script, numba, *chosen)
