"""Copies between planes and channels-last."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import layer, make_net, noise, source


@pytest.mark.usefixtures("any_tiles")
@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(st.integers(1, 3), st.integers(6, 70), st.integers(1, 5), st.integers(6, 70)))
def test_a_map_goes_there_and_back(shape):
    """A pooling of single pixels takes its input channels-last, and leaves it so."""
    pooling = layer("Pooling", "x", "y", pooling_param={"kernel_size": 1})
    x = noise(*shape)
    assert np.array_equal(make_net(source("x", shape), pooling).infer(x=x)["y"], x)
