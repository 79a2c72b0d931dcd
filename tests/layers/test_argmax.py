import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import layer, make_net, run_layer, source

from caffe_lite import CaffeError

AWKWARD = st.sampled_from([-np.inf, -1, 0, 0.5, 1, 2, np.inf, np.nan])


def ranking(x, axis, k):
    """NumPy sorts a NaN last, so the reverse of a stable sort has the layer's order."""
    return np.flip(np.argsort(x, axis, kind="stable"), axis).take(range(k), axis)


@settings(derandomize=True, deadline=None, max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(arrays(np.float32, array_shapes(max_dims=4, max_side=9), elements=AWKWARD, fill=st.nothing()), st.data())
def test_an_axis_is_ranked_as_by_sorting(backend, x, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    k, values = data.draw(st.integers(1, x.shape[axis])), data.draw(st.booleans())
    y = run_layer("ArgMax", x, on=backend, argmax_param={"axis": axis, "top_k": k, "out_max_val": values})
    np.testing.assert_array_equal(
        y, np.take_along_axis(x, ranking(x, axis, k), axis) if values else ranking(x, axis, k)
    )


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize("shape, trailing", [((3, 200), ()), ((2, 5, 4, 3), (1,))])
def test_without_an_axis_each_whole_sample_is_ranked(backend, rng, shape, trailing, values):
    x = rng.standard_normal(shape, np.float32)
    rows = x.reshape(len(x), -1)
    want = np.stack([ranking(rows, 1, 40), -np.sort(-rows)[:, :40]], 1)[:, : 1 + values]
    y = run_layer("ArgMax", x, on=backend, argmax_param={"top_k": 40, "out_max_val": values})
    np.testing.assert_array_equal(y, want.reshape(*want.shape, *trailing))


@pytest.mark.parametrize("axis", range(4))
def test_a_channels_last_map(backend, rng, axis):
    x = rng.standard_normal((2, 5, 4, 3), np.float32)
    net = make_net(
        source("x", x.shape),
        layer("Pooling", "x", "map", pooling_param={"kernel_size": 1}),
        layer("ArgMax", "map", "y", argmax_param={"axis": axis, "top_k": 2}),
    )
    np.testing.assert_array_equal(net.forward(x=x)["y"], ranking(x, axis, 2))


@pytest.mark.parametrize(
    "param, message", [({"top_k": 0}, "above 0"), ({"top_k": 7}, "only 6"), ({"axis": 1, "top_k": 3}, "only 2")]
)
def test_an_impossible_top_k_is_refused(param, message):
    with pytest.raises(CaffeError, match=message):
        run_layer("ArgMax", np.zeros((1, 2, 3)), on="cpu", argmax_param=param)
