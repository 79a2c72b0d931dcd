import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

from caffe_lite import CaffeError


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


CASES = {
    "Sigmoid": ({}, sigmoid),
    "TanH": ({}, np.tanh),
    "AbsVal": ({}, np.abs),
    "BNLL": ({}, lambda x: np.logaddexp(0, x)),
    "ELU": ({"alpha": 0.3}, lambda x: np.where(x > 0, x, 0.3 * np.expm1(x))),
    "ELU scaled": ({"alpha": 1.67, "lambda": 1.05}, lambda x: 1.05 * np.where(x > 0, x, 1.67 * np.expm1(x))),
    "Swish": ({"beta": 1.5}, lambda x: x * sigmoid(1.5 * x)),
    "Threshold": ({"threshold": 0.5}, lambda x: x > 0.5),
    "Exp": ({}, np.exp),
    "Exp to a base": ({"base": 2, "scale": 0.5, "shift": -1}, lambda x: 2 ** (0.5 * x - 1)),
    "Log": ({"shift": 9}, lambda x: np.log(x + 9)),
    "Log to a base": ({"base": 10, "scale": -2, "shift": 20}, lambda x: np.log10(20 - 2 * x)),
    "Power of nothing": ({}, lambda x: x),
    "Power affine": ({"scale": -2, "shift": 3}, lambda x: 3 - 2 * x),
    "Power cube": ({"power": 3, "shift": -1}, lambda x: (x - 1) ** 3),
    "Power fraction": ({"power": -0.3, "scale": 0.5, "shift": 5}, lambda x: (0.5 * x + 5) ** -0.3),
    "Power zero": ({"power": 0}, np.ones_like),
    "Power without x": ({"power": 2, "scale": 0, "shift": 3}, lambda x: np.full_like(x, 9)),
    "Clip": ({"min": -0.5, "max": 1}, lambda x: x.clip(-0.5, 1)),
    "Clip crossed": ({"min": 2, "max": 1}, lambda x: np.full_like(x, 2)),
}


def activate(name, param, x, backend):
    kind = name.split()[0]
    return run_layer(kind, x, on=backend, **({f"{kind.lower()}_param": param} if param else {}))


@pytest.mark.parametrize("name", CASES)
def test_an_activation_matches_its_formula(backend, rng, name):
    x = rng.standard_normal((2, 3, 5, 7), np.float32)
    x.flat[:2] = 0, 0.5
    param, formula = CASES[name]
    assert_close(activate(name, param, x, backend), formula(x.astype(float)))


@pytest.mark.parametrize("name", ["Sigmoid", "TanH", "BNLL", "ELU", "Swish", "Clip"])
def test_extreme_values_neither_overflow_nor_lose_a_nan(backend, name):
    x = np.resize(np.array([-1e30, -200, -12, 12, 200, 1e30, np.nan], np.float32), (2, 3, 5, 7))
    param, formula = CASES[name]
    with np.errstate(all="ignore"):
        want = formula(x.astype(float))
    np.testing.assert_allclose(activate(name, param, x, backend), want, rtol=1e-4, atol=1e-30)


def test_an_affine_power_and_a_clip_fuse_into_the_layer_before(backend, rng):
    x, w = rng.standard_normal((2, 6), np.float32), rng.standard_normal((5, 6), np.float32)
    net = make_net(
        source("x", x.shape),
        layer("InnerProduct", "x", "fc", inner_product_param={"num_output": 5, "bias_term": False}),
        layer("Power", "fc", "power", power_param={"scale": 2, "shift": -1}),
        layer("Clip", "power", "y", clip_param={"min": -3, "max": 2}),
        weights={"fc": [w]},
    )
    assert_close(net.forward(x=x)["y"], (2 * x @ w.T - 1).clip(-3, 2))
    assert [row.fused_into for row in net.profile().layers][2:] == ["fc", "fc"]
    assert_close(net.blobs["power"].data, 2 * x @ w.T - 1)


@pytest.mark.parametrize(
    "kind, param, message",
    [
        ("Exp", {"base": 0}, "base must be above 0"),
        ("Log", {"base": -2}, "base must be above 0"),
        ("Log", {"base": 1}, "base 1"),
        ("Clip", {"min": 0}, "both min and max"),
        ("Clip", {"min": 0, "max": np.nan}, "both min and max"),
    ],
)
def test_meaningless_settings_are_refused(kind, param, message):
    with pytest.raises(CaffeError, match=message):
        activate(kind, param, np.ones(3), "cpu")


def test_axpy(backend, rng):
    gate, (x, residual) = rng.random((2, 19, 1, 1)), rng.standard_normal((2, 2, 19, 3, 5))
    assert_close(run_layer("Axpy", gate, x, residual, on=backend), gate * x + residual)
