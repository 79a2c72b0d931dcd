"""Embed, BatchReindex and Filter."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe
from caffe_lite import CaffeError

BAD_INDICES = [-1, -0.5, 5, 1e30, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("bias_term", [False, True])
@pytest.mark.parametrize("shape", [(7,), (3, 2), (2, 1, 1, 1)])
def test_embed(backend, rng, shape, bias_term):
    indices, table, bias = rng.integers(9, size=shape), rng.standard_normal((9, 5)), rng.standard_normal(5)
    param = {"input_dim": 9, "num_output": 5, "bias_term": bias_term}
    y = run_layer("Embed", indices, on=backend, weights=[table, bias][: 1 + bias_term], embed_param=param)
    assert_close(y, table[indices] + bias * bias_term)


def test_indices_stay_exact_in_half_precision(device):
    caffe.set_mode_gpu()
    caffe.set_precision("float16")
    indices, table = np.array([4097, 4099, 4999, 1]).reshape(2, 2, 1, 1), np.arange(5000.0)[:, None] % 7
    param = {"input_dim": 5000, "num_output": 1, "bias_term": False}
    assert_close(run_layer("Embed", indices, on="opencl", weights=[table], embed_param=param), table[indices])


def test_batch_reindex(backend, rng):
    x = rng.standard_normal((5, 3, 2, 4), np.float32)
    y = run_layer("BatchReindex", x, np.array([4, 0, 0, 2.9, 1, 4]), on=backend)
    np.testing.assert_array_equal(y, x[[4, 0, 0, 2, 1, 4]])


@pytest.mark.parametrize("kind", ["Embed", "BatchReindex"])
def test_a_bad_index_fails_that_pass_only(backend, rng, kind):
    table = rng.standard_normal((5, 3), np.float32)
    if kind == "Embed":
        layers = [layer(kind, "i", "y", embed_param={"input_dim": 5, "num_output": 3, "bias_term": False})]
    else:
        layers = [layer("Parameter", (), "x", parameter_param={"shape": {"dim": [5, 3]}}), layer(kind, "x i", "y")]
    net = make_net(source("i", (2,)), *layers, weights={layers[0].name: [table]})
    for bad in BAD_INDICES:
        with pytest.raises(CaffeError, match=f'"y" \\({kind}\\): expected indices from 0 to 4'):
            net.forward(i=np.array([1, bad]))
        np.testing.assert_array_equal(net.forward(i=np.array([4, 0]))["y"], table[[4, 0]])


def test_no_index_fits_an_empty_batch(backend):
    with pytest.raises(CaffeError, match="expected indices"):
        run_layer("BatchReindex", np.zeros((0, 3)), np.zeros(2), on=backend)


def test_filter_changes_the_batch_of_later_layers(backend, rng):
    x, labels = rng.standard_normal((4, 2, 3), np.float32), np.arange(4)
    net = make_net(
        *(source(name, shape) for name, shape in [("x", x.shape), ("labels", (4,)), ("keep", (4, 1))]),
        layer("Filter", "x labels keep", "kept kept_labels"),
        layer("AbsVal", "kept", "y"),
    )
    assert net.blobs["y"].shape == x.shape
    for keep in np.array([[1, 0, -2, 0], [0, 0, 0, 0], [1, 1, 0.5, 1]]):
        out = net.forward(x=x, labels=labels, keep=keep[:, None])
        np.testing.assert_array_equal(out["y"], abs(x[keep != 0]))
        np.testing.assert_array_equal(out["kept_labels"], labels[keep != 0])


@pytest.mark.parametrize(
    "kind, shapes, fields, message",
    [
        ("Embed", [(2,)], {"embed_param": {"num_output": 3}}, "input_dim must be above 0"),
        ("Embed", [(2,)], {"embed_param": {"num_output": 2**20, "input_dim": 2**20}}, "values at most"),
        ("BatchReindex", [(2, 3), (2, 1)], {}, "1 axes"),
        ("Filter", [(2, 3), (2, 2)], {}, "one value in the last bottom"),
        ("Filter", [(2, 3), (3,)], {}, "one value in the last bottom"),
        ("Filter", [(2, 3), (2, 3), (2,)], {}, "a top for each of 2"),
    ],
)
def test_what_does_not_fit_is_refused(kind, shapes, fields, message):
    with pytest.raises(CaffeError, match=message):
        run_layer(kind, *map(np.zeros, shapes), on="cpu", **fields)
