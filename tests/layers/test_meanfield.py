"""The random field of CRF-as-RNN, and the lattice that filters for it."""

import formulas
import numpy as np
import pytest
from support import assert_close, noise, run_layer

from caffe_lite.layers import lattice


def lattice_filter(features):
    """As a dense matrix whose rows sum to 1."""
    matrix = np.eye(len(features))
    for starts, sources, weights in lattice.filter_steps(features[None]):
        terms = np.where(sources >= 0, weights, 0)[:, None] * matrix[sources]
        matrix = np.array([terms[first:stop].sum(0) for first, stop in zip(starts, starts[1:])])
    return matrix / matrix.sum(1, keepdims=True)


@pytest.mark.parametrize("dimensions", [2, 5])
def test_the_lattice_stands_for_a_gaussian_filter(rng, dimensions):
    features = rng.random((600, dimensions)) * 8 / dimensions
    weights = np.exp(-((features[:, None] - features) ** 2).sum(2) / 2)
    exact, rough = weights / weights.sum(1, keepdims=True) @ features, lattice_filter(features) @ features
    assert abs(rough - exact).mean() < 0.2 * abs(features - exact).mean()


def test_mean_field_iterations(backend):
    unary, start, image = noise(1, 3, 6, 7), noise(1, 3, 6, 7, seed=1), 20 * noise(1, 3, 6, 7, seed=2)
    spatial, bilateral, compatibility = weights = noise(3, 1, 1, 3, 3, seed=3)
    param = {"num_iterations": 2, "theta_alpha": 4, "theta_beta": 30, "theta_gamma": 2}
    y = run_layer(
        "MultiStageMeanfield", unary, start, image, on=backend, weights=weights, multi_stage_meanfield_param=param
    )
    places = np.array([(column, row) for row, column in np.ndindex(6, 7)])
    by_place, by_colour = (
        lattice_filter(places / 2),
        lattice_filter(np.hstack([places / 4, image.reshape(3, -1).T / 30])),
    )
    scores = np.float64(start).reshape(3, -1)
    for _ in range(2):
        beliefs = formulas.softmax(scores, 0)
        messages = spatial[0, 0] @ beliefs @ by_place.T + bilateral[0, 0] @ beliefs @ by_colour.T
        scores = unary.reshape(3, -1) - compatibility[0, 0] @ messages
    assert_close(y, scores.reshape(unary.shape))
