"""PriorBox."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe


def test_priors_of_listed_sizes_at_several_offsets(backend):
    param = {"width": [4, 10], "height": [2, 20], "offset_w": [0.5, 1], "offset_h": [0.5, 0], "variance": [0.2]}
    y = run_layer(
        "PriorBoxClustered", np.zeros((3, 1, 1, 2)), np.zeros((3, 1, 10, 20)), prior_box_param=param, on=backend
    )
    first = np.array([[3, 4, 7, 6], [8, -1, 12, 1], [0, -5, 10, 15], [5, -10, 15, 10]])
    corners = np.vstack([first, first + np.array([10, 0, 10, 0])]) / [20, 10, 20, 10]
    assert_close(y, [[corners.ravel(), [0.2] * 32]])


def test_priors_follow_a_reshape(backend):
    net = make_net(source("x", (1, 1, 1, 1)), layer("PriorBox", "x x", "y", prior_box_param={"min_size": [1]}))
    assert_close(net.forward()["y"][0, 0], [0, 0, 1, 1])
    net.blobs["x"].reshape(1, 1, 1, 2)
    assert_close(net.forward()["y"][0, 0], [0, 0, 0.5, 1, 0.5, 0, 1, 1])


@pytest.mark.parametrize(
    "kind, fields, message",
    [
        ("PriorBox", {"prior_box_param": {"min_size": [4], "max_size": [3], "img_size": 9}}, "max_size"),
        ("PriorBox", {"prior_box_param": {"min_size": [4]}}, "second bottom"),
        ("PriorBox", {"prior_box_param": {"min_size": [4] * 1001}}, "1,000 times at most"),
    ],
)
def test_priors_that_do_not_fit_are_refused(kind, fields, message):
    with pytest.raises(caffe.CaffeError, match=f'"y".*{message}'):
        make_net(source("x", (1, 6, 4, 4)), layer(kind, "x", "y", **fields))
