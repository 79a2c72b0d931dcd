import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe
from caffe_lite import Blob, CaffeError

SIZE, INPUTS = 5, 6
STATES = {"RNN": 1, "LSTM": 2}
both_kinds = pytest.mark.parametrize("kind", STATES)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cell(c, gates, cont):
    i, f, o, g = np.split(gates, 4, axis=-1)
    c = cont[..., None] * sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return c, sigmoid(o) * np.tanh(c)


def unroll(kind, weights, x, cont, static=None, state=()):
    """The top, then the last state."""
    w_x, b, *rest = weights
    if static is not None:
        b = b + static.reshape(len(static), -1) @ rest.pop(0).T
    h, c, hidden = *(*state, *np.zeros((2, 1, x.shape[1], SIZE)))[:2], []
    for step, carry in zip(x.reshape(*x.shape[:2], -1), cont):
        gates = step @ w_x.T + b + (carry[:, None] * h) @ rest[0].T
        c, h = cell(c, gates, carry) if kind == "LSTM" else (c, np.tanh(gates))
        hidden.append(h[0])
    return [np.array(hidden), h, c] if kind == "LSTM" else [np.tanh(hidden @ rest[1].T + rest[2]), h]


def draw_weights(rng, kind, static_inputs=0):
    rows = 4 * SIZE if kind == "LSTM" else SIZE
    shapes = [(rows, INPUTS), (rows,), *[(rows, static_inputs)] * bool(static_inputs), (rows, SIZE)]
    return [0.5 * rng.standard_normal(shape) for shape in shapes + [(SIZE, SIZE), (SIZE,)] * (kind == "RNN")]


class Sequencer:
    """A net whose recurrent layer lies between two others, so that nobody looks at its blobs."""

    def __init__(self, rng, kind):
        self.kind, self.weights = kind, draw_weights(rng, kind)
        self.net = make_net(
            source("x", (2, 3, INPUTS)),
            source("cont", (2, 3)),
            layer("Power", "x", "copy"),
            layer(kind, "copy cont", "h", recurrent_param={"num_output": SIZE}),
            layer("Power", "h", "y", power_param={"scale": 2}),
            weights={"h": self.weights},
        )

    def feed(self, x, cont=None):
        cont = np.ones(x.shape[:2]) if cont is None else cont
        self.net.blobs["x"].reshape(*x.shape)
        self.net.blobs["cont"].reshape(*cont.shape)
        return self.net.forward(x=x, cont=cont)["y"] / 2

    def expected(self, x):
        return unroll(self.kind, self.weights, x, np.ones(x.shape[:2]))[0]


@both_kinds
@pytest.mark.parametrize("streams, has_static, exposed", [(1, False, False), (6, True, False), (2, True, True)])
def test_a_recurrent_layer_matches_its_formula(backend, rng, kind, streams, has_static, exposed):
    x, cont = rng.standard_normal((4, streams, 2, 3)), rng.choice([0, 1, 1, 0.5], (4, streams))
    static = [rng.standard_normal((streams, 2, 2))] * has_static
    state = rng.standard_normal((STATES[kind] * exposed, 1, streams, SIZE))
    weights, param = draw_weights(rng, kind, 4 * has_static), {"num_output": SIZE, "expose_hidden": exposed}
    tops = run_layer(
        kind, x, cont, *static, *state, on=backend, weights=weights, tops=1 + len(state), recurrent_param=param
    )
    for got, want in zip(tops if exposed else [tops], unroll(kind, weights, x, cont, *static, state=state)):
        assert_close(got, want)


def test_lstm_unit(backend, rng):
    c, gates, cont = rng.standard_normal((1, 3, 4)), rng.standard_normal((1, 3, 16)), np.array([[0, 1, 0.5]])
    assert_close(run_layer("LSTMUnit", c, gates, cont, on=backend, tops=2), cell(c, gates, cont))


@both_kinds
def test_the_state_carries_over_passes_of_any_length(backend, rng, kind):
    model, x = Sequencer(rng, kind), rng.standard_normal((9, 3, INPUTS))
    assert_close(np.concatenate([model.feed(part) for part in np.split(x, [2, 4, 5])]), model.expected(x))


@both_kinds
def test_reading_a_blob_after_a_pass_does_not_advance_the_state(backend, rng, kind):
    model, x = Sequencer(rng, kind), rng.standard_normal((8, 3, INPUTS))
    want = model.expected(x)
    for step in range(0, 8, 2):
        assert_close(model.feed(x[step : step + 2]), want[step : step + 2])
        if step in (2, 4):
            assert_close(model.net.blobs["h"].data, want[step : step + 2])
            assert_close(model.net.blobs["copy"].data, x[step : step + 2])


def test_the_state_survives_a_change_of_side(device, rng):
    model, x, parts = Sequencer(rng, "LSTM"), rng.standard_normal((6, 3, INPUTS)), []
    for part, set_mode in zip(np.split(x, 3), [caffe.set_mode_gpu, caffe.set_mode_cpu, caffe.set_mode_gpu]):
        set_mode()
        parts.append(model.feed(part))
    assert_close(np.concatenate(parts), model.expected(x))


@pytest.mark.parametrize("reshapes", [False, True])
def test_fewer_streams_keep_their_state_and_more_start_afresh(backend, rng, reshapes):
    model, x = Sequencer(rng, "LSTM"), rng.standard_normal((4, 40, INPUTS))
    model.feed(x[:2, :3])
    for part, want in (x[2:, :2], model.expected(x)[2:, :2]), (x[:2], model.expected(x[:2])):
        if reshapes:
            model.net.blobs["x"].reshape(*part.shape)
            model.net.blobs["cont"].reshape(*part.shape[:2])
            model.net.reshape()
        assert_close(model.feed(part), want)
        assert_close(model.net.blobs["h"].data, want)
    assert_close(model.feed(x[2:]), model.expected(x)[2:])


@both_kinds
def test_a_new_sequence_and_reset_forget_even_a_nan(backend, rng, kind):
    model, x = Sequencer(rng, kind), rng.standard_normal((2, 3, INPUTS))
    assert np.isnan(model.feed(x * np.nan)).all()
    assert_close(model.feed(x, np.array([[0, 0, 0], [1, 1, 1]])), model.expected(x))
    model.net.layer_dict["h"].Reset()
    assert_close(model.feed(x), model.expected(x))


def test_a_failed_pass_leaves_the_state_alone(backend, rng):
    weights, table = draw_weights(rng, "LSTM"), rng.standard_normal((4, INPUTS))
    net = make_net(
        source("word", (1, 1)),
        source("cont", (1, 1)),
        layer("Embed", "word", "x", embed_param={"input_dim": 4, "num_output": INPUTS, "bias_term": False}),
        layer("LSTM", "x cont", "h", recurrent_param={"num_output": SIZE}),
        weights={"x": [table], "h": weights},
    )
    net.forward(word=[[1]], cont=[[1]])
    with pytest.raises(CaffeError, match="expected indices"):
        net.forward(word=[[4]], cont=[[1]])
    want = unroll("LSTM", weights, table[[1, 3], None], np.ones((2, 1)))[0]
    assert_close(net.forward(word=[[3]], cont=[[1]])["h"], want[1:])


def test_a_layer_run_by_hand_carries_its_state(backend, rng):
    model, x = Sequencer(rng, "LSTM"), rng.standard_normal((4, 3, INPUTS))
    bottom, top = [Blob(2, 3, INPUTS), Blob(2, 3)], [Blob()]
    for part, want in zip(np.split(x, 2), np.split(model.expected(x), 2)):
        bottom[0].data[...], bottom[1].data[...] = part, 1
        model.net.layer_dict["h"].Forward(bottom, top)
        assert_close(top[0].data, want)


@pytest.mark.parametrize(
    "shapes, tops, param, message",
    [
        ([(2, 3, 4), (2, 3)], 1, {"num_output": 0}, "num_output must be above 0"),
        ([(2, 3, 4), (3, 2)], 1, {}, r"second bottom to have the shape \(2, 3\)"),
        ([(2, 3, 4), (2, 3), (2, 4)], 1, {}, "static input"),
        ([(2, 3, 4), (2, 3)], 3, {"expose_hidden": True}, "expected 4 to 5 bottom"),
        ([(2, 3, 4), (2, 3), (1, 3, 2), (1, 2, 2)], 3, {"expose_hidden": True}, r"state of shape \(1, 3, 2\)"),
        ([(10**8, 1, 4), (10**8, 1)], 1, {}, "time steps"),
        ([(0, 1, 4), (0, 1)], 1, {}, "time steps"),
        ([(2, 3, 4), (2, 3)], 1, {"num_output": 2**20}, "values at most"),
    ],
)
def test_what_does_not_fit_is_refused(shapes, tops, param, message):
    sources = [source(f"x{index}", shape) for index, shape in enumerate(shapes)]
    subject = layer(
        "LSTM", [s.name for s in sources], ["y", "h", "c"][:tops], recurrent_param={"num_output": 2} | param
    )
    with pytest.raises(CaffeError, match=message):
        make_net(*sources, subject)


@pytest.mark.parametrize("steps", [1, 3])
def test_continuation_indicator(backend, steps):
    y = run_layer(
        "ContinuationIndicator", continuation_indicator_param={"time_step": steps, "batch_size": 2}, on=backend
    )
    assert y.tolist() == [[0, 0], [1, 1], [1, 1]][:steps]


def test_ctpn_lstm(backend, rng):
    x, w_x, w_h, b = (rng.standard_normal(shape) for shape in ((4, 2, 3), (20, 3), (20, 5), 20))
    c, states = 0, [np.zeros((2, 5))]
    for step in x:
        gates = np.split(step @ w_x.T + states[-1] @ w_h.T + b, 4, axis=1)
        admit, forget, emit = 1 / (1 + np.exp(-np.array(gates[:3])))
        c = forget * c + admit * np.tanh(gates[3])
        states.append(emit * np.tanh(c))
    assert_close(run_layer("Lstm", x, weights=[w_x, w_h, b], lstm_param={"num_output": 5}, on=backend), states[1:])
