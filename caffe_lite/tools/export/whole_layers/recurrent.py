"""RNN and LSTM as a Scan over time. ONNX's own operators for them have nothing like `cont`."""

from collections.abc import Sequence

import numpy as np

from caffe_lite.layers.ctpn_lstm import CTPNLstmLayer
from caffe_lite.layers.recurrent import RecurrentLayer, RNNLayer
from caffe_lite.tools.export.graph import Wire, integers, scan
from caffe_lite.tools.export.whole_layers.base import LayerSite, whole_layer


def _cell(c: Wire, gates: Wire, cont: Wire) -> list[Wire]:
    """The next h and c."""
    admit, forget, emit, candidate = c.graph.node("Split", [gates], 4, axis=-1)
    c = cont * forget.op("Sigmoid") * c + admit.op("Sigmoid") * candidate.op("Tanh")
    return [emit.op("Sigmoid") * c.op("Tanh"), c]


def _run(
    layer: RecurrentLayer,
    x: Wire,
    cont: Wire,
    static: Sequence[Wire],
    given: Sequence[Wire],
    weights: Sequence[np.ndarray],
) -> list[Wire]:
    """The top, and the last state. Without a `given` state, the first is zero."""
    (steps, streams), (w_x, b, *rest) = x.dims[:2], weights
    driven = x.reshape(steps, streams, layer.inputs) @ w_x.T + b
    for extra, w_static in zip(static, rest):
        driven = driven + extra.reshape(streams, w_static.shape[1]) @ w_static.T
    zeros = x.sizes(1).join(integers(layer.size)).op("ConstantOfShape")
    state = [part.reshape(streams, layer.size) for part in given] or [zeros] * layer.state_count

    def step(h: Wire, *others: Wire) -> list[Wire]:
        *c, drive, carried = others
        gates = (carried * h) @ rest[len(static)].T + drive
        return _cell(c[0], gates, carried) if c else [gates.op("Tanh")]

    *state, hidden = scan(step, state, [driven, cont])
    top = (hidden @ weights[-2].T + weights[-1]).op("Tanh") if isinstance(layer, RNNLayer) else hidden
    return [top, *(part.unsqueeze(0) for part in state)]


@whole_layer.register
def _recurrent(layer: RecurrentLayer, site: LayerSite) -> list[Wire]:
    (x, cont, *others), statics = site.bottom, len(layer.static_inputs)
    return _run(layer, x, cont.below(2).unsqueeze(2), others[:statics], others[statics:], site.weights)[: len(site.top)]


@whole_layer.register
def _ctpn_lstm(layer: CTPNLstmLayer, site: LayerSite) -> Wire:
    x, (w_x, w_h, b) = site.x, site.weights
    if streams := layer.interleaved_streams:
        x = x.reshape(x.dims[0] and x.dims[0] // streams, streams, layer.inputs)
    if len(site.bottom) > 1:
        goes_on = site.bottom[1].below(2).op("Abs").op("Sign").reshape(*x.dims[:2], 1)
    else:
        goes_on = site.graph.op("Expand", 1.0, x.sizes(0))
    return _run(layer, x, goes_on, [], [], [w_x, b, w_h])[0].reshape(*site.top[0])
