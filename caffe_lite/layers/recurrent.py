"""RNN and LSTM, unrolled over time, and the LSTM's cell as a layer of its own."""

import math

from caffe_lite.blob import Blob, Shape
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.core.weights import Weights
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops import formula as f
from caffe_lite.support.limits import MAX_TIME_STEPS


def _carried(cont: f.Term, state: f.Term) -> f.Term:
    """cont * state, except that a new sequence forgets even a NaN."""
    return f.where(abs(cont) <= 0, 0, cont * state)


def _product(ops: Ops, x: Tensor, matrix: Weights, epilogue: Epilogue) -> Tensor:
    """x Wᵀ, with as many rows as x's values fill."""
    (outputs, inputs), rows = matrix.shape, x.count // matrix.shape[1]
    out = ops.empty((rows, outputs))
    ops.inner_product(ops.reshape(x, (rows, inputs)), matrix, epilogue, out)
    return out


def _lstm_cell(ops: Ops, c: Tensor, gates: Tensor, cont: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The next h and c. The last axis of `gates` holds the input, forget and output gates, then the candidate."""
    axis, size = len(c.shape) - 1, c.shape[-1]
    admit, forget, emit, candidate = (gates.narrow(axis, index * size, size) for index in range(4))
    c = ops.map(
        lambda c, cont, admit, forget, new: _carried(cont, f.sigmoid(forget) * c) + f.sigmoid(admit) * f.tanh(new),
        c, cont, admit, forget, candidate,
    )  # fmt: skip
    return ops.map(lambda c, emit: f.sigmoid(emit) * f.tanh(c), c, emit, out=out), c


class RecurrentLayer(KernelLayer):
    """The bottoms are x (T, N, ...), cont (T, N) and perhaps a static input (N, ...). The top is (T, N, num_output).

    cont multiplies the previous state, so a 0 starts a sequence. The state after the last step is kept for the next
    pass; with `expose_hidden` it comes in and goes out as further bottoms and tops (1, N, num_output) instead.
    """

    bottoms, tops = (2, MANY), (1, MANY)
    parameters = ("recurrent_param",)
    gates: int  # how many blocks of num_output values the input and the state are projected to
    state_count: int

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

    def Reset(self) -> None:
        """Forget the state that earlier passes left."""
        for blob in self.state:
            blob.data[...] = 0

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (steps, streams, size), statics = top[0].shape, len(self.static_inputs)
        driven = _product(ops, bottom[0], weights[0], Epilogue(shift=weights[1].array))
        driven = ops.reshape(driven, (steps, streams, self.gates * size))
        if statics:
            driven = ops.map(lambda x, static: x + static, driven, _product(ops, bottom[2], weights[2], Epilogue()))
        state = [self._for_streams(ops, x, streams) for x in bottom[-self.state_count :]]
        hidden = ops.empty(top[0].shape)
        for step in range(steps):
            cont, drive, out = (
                ops.reshape(x.narrow(0, step, 1), x.shape[1:]) for x in (bottom[1].unsqueeze(2), driven, hidden)
            )
            gates = _product(ops, ops.map(_carried, cont, state[0]), weights[2 + statics], Epilogue(residual=drive))
            state = self.advance(ops, state, gates, cont, out)
        return [self.output(ops, hidden, weights), *(x.unsqueeze(0) for x in state)]

    def _for_streams(self, ops: Ops, state: Tensor, streams: int) -> Tensor:
        """As in Caffe, a smaller batch than the last keeps its first streams, and a larger one starts from zeros."""
        if state.shape[1] < streams:
            return ops.fill(ops.empty((streams, self.size)), 0)
        return ops.reshape(state.narrow(1, 0, streams), (streams, self.size))

    def advance(self, ops: Ops, state: Tensors, gates: Tensor, cont: Tensor, out: Tensor) -> list[Tensor]:
        """The state after one step. Its first part, h, is written to `out`."""
        raise NotImplementedError

    def output(self, ops: Ops, hidden: Tensor, weights: Params) -> Tensor:
        return hidden


@register_layer("RNN")
class RNNLayer(RecurrentLayer):
    """h = tanh(W_x x + b + W_h cont h), and the top is tanh(W_o h + b_o)."""

    gates = state_count = 1

    def weight_shapes(self) -> list[Shape]:
        return [*super().weight_shapes(), (self.size, self.size), (self.size,)]

    def advance(self, ops: Ops, state: Tensors, gates: Tensor, cont: Tensor, out: Tensor) -> list[Tensor]:
        return [ops.map(f.tanh, gates, out=out)]

    def output(self, ops: Ops, hidden: Tensor, weights: Params) -> Tensor:
        projected = _product(ops, hidden, weights[-2], Epilogue(shift=weights[-1].array))
        return ops.reshape(ops.map(f.tanh, projected), hidden.shape)


@register_layer("LSTM")
class LSTMLayer(RecurrentLayer):
    """An LSTMUnit at each step, on the gates W_x x + b + W_h cont h. The state is h and c, and the top is h."""

    gates, state_count = 4, 2

    def advance(self, ops: Ops, state: Tensors, gates: Tensor, cont: Tensor, out: Tensor) -> list[Tensor]:
        return list(_lstm_cell(ops, state[1], gates, cont, out))


@register_layer("LSTMUnit")
class LSTMUnitLayer(KernelLayer):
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

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        h, c = _lstm_cell(ops, bottom[0], bottom[1], bottom[2].unsqueeze(2))
        return [c, h]
