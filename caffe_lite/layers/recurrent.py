"""RNN and LSTM, unrolled over time, and the LSTM's cell as a layer of its own."""

import math
from collections.abc import Callable, Sequence

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.ops.formula import Term
from caffe_lite.support.limits import MAX_TIME_STEPS
from caffe_lite.support.shapes import Shape


def _carried(cont: Term, state: Term) -> Term:
    """cont * state, except that a new sequence forgets even a NaN."""
    return ops.where(abs(cont) <= 0, 0, cont * state)


def _next_cell(c: Term, cont: Term, admit: Term, forget: Term, candidate: Term) -> Term:
    return _carried(cont, ops.sigmoid(forget) * c) + ops.sigmoid(admit) * ops.tanh(candidate)


def _emitted(c: Term, emit: Term) -> Term:
    return ops.sigmoid(emit) * ops.tanh(c)


def lstm_step(state: Sequence[Value], gates: Value, cont: Value) -> list[Value]:
    """The next h and c. The last axis of `gates` holds the input, forget and output gates, then the candidate."""
    size = gates.shape[-1] // 4
    admit, forget, emit, candidate = (gates.narrow(-1, index * size, size) for index in range(4))
    c = ops.elementwise(_next_cell, state[-1], cont, admit, forget, candidate)
    return [ops.elementwise(_emitted, c, emit), c]


class RecurrentLayer(OpsLayer):
    """The bottoms are x (T, N, ...), cont (T, N) and perhaps a static input (N, ...). The top is (T, N, num_output).

    cont multiplies the previous state, so a 0 starts a sequence. The state after the last step is kept for the next
    pass; with `expose_hidden` it comes in and goes out as further bottoms and tops (1, N, num_output) instead.
    """

    bottoms, tops = (2, MANY), (1, MANY)
    parameters = ("recurrent_param",)
    gates: int  # how many blocks of num_output values the input and the state are projected to
    state_count: int
    state: Sequence[Blob] = ()

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.recurrent_param
        exposed = self.state_count * param.expose_hidden
        self._check_arity("bottom", (2 + exposed, 3 + exposed), len(bottom))
        self._check_arity("top", 1 + exposed, len(top))
        self.require_axes(bottom[0], 2, MANY)
        self.size, self.inputs = param.num_output, math.prod(bottom[0].shape[2:])
        self.static_inputs = [math.prod(blob.shape[1:]) for blob in bottom[2 : len(bottom) - exposed]]
        self.require_positive(num_output=self.size, inputs=min([self.inputs, *self.static_inputs]))
        self.declare_parameters(
            *((shape, param.weight_filler if len(shape) == 2 else param.bias_filler) for shape in self.weight_shapes())
        )
        self.state = [Blob(1, bottom[0].shape[1], self.size) for _ in range(self.state_count - exposed)]

    def weight_shapes(self) -> list[Shape]:
        """W_x, b, perhaps W_static, and W_h."""
        rows = self.gates * self.size
        return [(rows, self.inputs), (rows,), *((rows, inputs) for inputs in self.static_inputs), (rows, self.size)]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 2, MANY)
        shape = bottom[0].shape
        steps, streams = shape[:2]
        if not 0 < steps <= MAX_TIME_STEPS:
            raise self.error(f"expected 1 to {MAX_TIME_STEPS:,} time steps in a pass, found the shape {shape}")
        if math.prod(shape[2:]) != self.inputs:
            raise self.error(f"expected {self.inputs} values a step, as the weights have; found the shape {shape}")
        if bottom[1].shape != (steps, streams):
            raise self.error(f"expected the second bottom to have the shape {shape[:2]}, found {bottom[1].shape}")
        for static, inputs in zip(bottom[2:], self.static_inputs):
            if static.shape[:1] != (streams,) or static.count != streams * inputs:
                raise self.error(f"expected a static input of shape {(streams, inputs)}, found {static.shape}")
        for blob in () if self.state else bottom[-self.state_count :]:
            if blob.shape != (1, streams, self.size):
                raise self.error(f"expected a state of shape {(1, streams, self.size)}, found {blob.shape}")
        top[0].reshape(steps, streams, self.size)
        for blob in top[1:]:
            blob.reshape(1, streams, self.size)

    def AllowForceBackward(self, bottom_index: int) -> bool:
        return bottom_index != 1

    def Reset(self) -> None:
        """Forget the state that earlier passes left."""
        for blob in self.state:
            blob.data[...] = 0

    def carried_state(self) -> Blobs:
        return self.state

    def drive(self, x: Value, w_x: Value, b: Value) -> Value:
        """W_x x + b for all steps at once, as (T, N, gates)."""
        steps, streams = x.shape[:2]
        return ops.product(x.reshape((steps * streams, self.inputs)), w_x, b).reshape((steps, streams, b.count))

    def run(self, step: Callable[..., list[Value]], bottom: Blobs, weights: Sequence[Value]) -> list[Value]:
        driven = self.drive(bottom[0].value, *weights[:2])
        for static, inputs in zip(bottom[2:], self.static_inputs):
            driven = driven + ops.product(static.value.reshape((static.shape[0], inputs)), weights[2])
        state = [blob.value for blob in bottom[-self.state_count :]]
        return self.unroll(step, driven, bottom[1].value, state, weights[2 + len(self.static_inputs)])

    def unroll(
        self, step: Callable[..., list[Value]], driven: Value, cont: Value, state: Sequence[Value], w_h: Value
    ) -> list[Value]:
        """Every h, and then the last state. `step(state, gates, cont)` gives the next state, whose first part is h."""
        steps, streams, gates = driven.shape
        driven = driven.reshape((steps * streams, gates))
        cont = cont.reshape((steps * streams, 1))
        state = [self._for_streams(part, streams) for part in state]
        hidden = []
        for first in range(0, steps * streams, streams):
            goes_on, drive = cont.narrow(0, first, streams), driven.narrow(0, first, streams)
            state = step(state, ops.product(ops.elementwise(_carried, goes_on, state[0]), w_h) + drive, goes_on)
            hidden.append(state[0])
        return [ops.concatenate(hidden, 0).reshape((steps, streams, self.size)), *(x.unsqueeze(0) for x in state)]

    def _for_streams(self, state: Value, streams: int) -> Value:
        """As in Caffe, a smaller batch than the last keeps its first streams, and a larger one starts from zeros."""
        if state.shape[1] < streams:
            return ops.full((streams, self.size), 0)
        return state.narrow(1, 0, streams).reshape((streams, self.size))


@register_layer("RNN")
class RNNLayer(RecurrentLayer):
    """h = tanh(W_x x + b + W_h cont h), and the top is tanh(W_o h + b_o)."""

    gates = state_count = 1

    def weight_shapes(self) -> list[Shape]:
        return [*super().weight_shapes(), (self.size, self.size), (self.size,)]

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        *weights, w_o, b_o = self.blob_values()
        hidden, top[1].value = self.run(lambda state, gates, cont: [ops.tanh(gates)], bottom, weights)
        rows = hidden.reshape((hidden.count // self.size, self.size))
        top[0].value = ops.tanh(ops.product(rows, w_o, b_o)).reshape(hidden.shape)


@register_layer("LSTM")
class LSTMLayer(RecurrentLayer):
    """An LSTMUnit at each step, on the gates W_x x + b + W_h cont h. The state is h and c, and the top is h."""

    gates, state_count = 4, 2

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value, top[1].value, top[2].value = self.run(lstm_step, bottom, self.blob_values())


@register_layer("LSTMUnit")
class LSTMUnitLayer(OpsLayer):
    """From c, the gates (i, f, o, g) and cont: c = cont sigmoid(f) c + sigmoid(i) tanh(g), h = sigmoid(o) tanh(c)."""

    bottoms, tops = 3, 2

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 3)
        (_, streams, size), found = bottom[0].shape, [blob.shape for blob in bottom]
        expected = [(1, streams, size), (1, streams, 4 * size), (1, streams)]
        if found != expected:
            raise self.error(f"expected bottoms of shapes {expected}, found {found}")
        for blob in top:
            blob.reshape(1, streams, size)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        c, gates, cont = (blob.value for blob in bottom)
        top[1].value, top[0].value = lstm_step([c], gates, cont.unsqueeze(2))
