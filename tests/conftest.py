import os
from pathlib import Path

import numpy as np
import pytest

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.acl.catalogue import all_creators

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
def rng():
    return np.random.default_rng(0)
