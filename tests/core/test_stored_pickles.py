"""Nets that earlier releases pickled. Both are the demo's model, and fc.npy is its answer."""

from pathlib import Path

import pytest
from support import run_python

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("name", ["first.pickle", "second.pickle"])
def test_it_opens_in_a_process_that_has_imported_nothing(name):
    script = """
        import pickle, sys
        import numpy as np
        with open(sys.argv[1], "rb") as file:
            net = pickle.load(file)
        x = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
        np.testing.assert_allclose(net.forward(["fc"], data=x)["fc"], np.load(sys.argv[2]), atol=1e-4)
        assert net.layer_dict["conv2"].force_bypass_acl_path and net.kept is net.blobs["data"]

        from caffe_lite import demo
        from caffe_lite.tools.classification import classify
        from caffe_lite.tools.preprocessing import Preprocessing
        assert classify(net, demo.IMAGES[7], Preprocessing(scale=1 / 255))[0][0].number == 7
    """
    run_python(script, STORED / name, STORED / "fc.npy")
