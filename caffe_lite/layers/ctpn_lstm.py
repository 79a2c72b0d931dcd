"""Lstm, which is spelt and stored otherwise than BVLC's LSTM."""

import math

from caffe_lite import ops
from caffe_lite.blob import Blob, StandIn
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.continuation_indicator import first_step_starts
from caffe_lite.layers.recurrent import LSTMLayer, lstm_step
from caffe_lite.support.shapes import Shape


@register_layer("Lstm")
class CTPNLstmLayer(LSTMLayer, OpsLayer):
    """Takes (T, N, ...) as in CTPN, or (T * batch_size, ...) as in the fork that CTPN's came from.

    Every sequence starts afresh, unless a second bottom has a value for each step of each stream: then one starts
    where that is 0, and the state is kept for the next pass. The blobs are W_x, W_h and b.
    """

    bottoms, tops = (1, 2), (1, 1)
    origin = "CTPN, caffe-lstm"
    parameters = ("lstm_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param, x = self.layer_param.lstm_param, bottom[0]
        self.require_axes(x, 2, MANY)
        has_a_value_a_row = len(bottom) > 1 and bottom[1].count == x.shape[0] and x.shape[1] > 1
        self.interleaved_streams = param.batch_size if x.num_axes == 2 or has_a_value_a_row else None
        if self.interleaved_streams is None and param.batch_size != 1:
            raise self.error(f"batch_size is for a bottom of shape (T * batch_size, inputs), found {x.shape}")
        self.require_positive(batch_size=param.batch_size)
        self.size = param.num_output
        _, streams, self.inputs = self.sequences(x.shape)
        self.static_inputs = []
        self.require_positive(num_output=self.size, inputs=self.inputs)
        w_x, b, w_h = self.weight_shapes()
        self.declare_parameters((w_x, param.weight_filler), (w_h, param.weight_filler), (b, param.bias_filler))
        self.state = [Blob(1, streams, self.size) for _ in range(self.state_count)] if len(bottom) > 1 else ()

    def sequences(self, shape: Shape) -> Shape:
        """The steps, streams and inputs that a bottom holds."""
        if self.interleaved_streams is None:
            return shape[0], shape[1], math.prod(shape[2:])
        if shape[0] % self.interleaved_streams:
            raise self.error(f"batch_size {self.interleaved_streams} does not divide axis 0 of the shape {shape}")
        return shape[0] // self.interleaved_streams, self.interleaved_streams, math.prod(shape[1:])

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 2, MANY)
        steps, streams, inputs = self.sequences(bottom[0].shape)
        if self.state and bottom[1].count != steps * streams:
            raise self.error(f"expected a second bottom of {steps * streams} values, found the shape {bottom[1].shape}")
        state = StandIn((1, streams, self.size))
        super().Reshape([StandIn((steps, streams, inputs)), StandIn((steps, streams)), state, state], top)
        if self.interleaved_streams is not None:
            top[0].reshape(steps * streams, self.size)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        shape = steps, streams, _ = self.sequences(bottom[0].shape)
        w_x, w_h, b = self.blob_values()
        driven = self.drive(bottom[0].value.reshape(shape), w_x, b)
        if self.state:
            goes_on = ops.where(abs(bottom[1].value) > 0, 1, 0)
            hidden, top[1].value, top[2].value = self.unroll(
                lstm_step, driven, goes_on, [x.value for x in bottom[2:]], w_h
            )
        else:
            zeros = ops.full((1, streams, self.size), 0)
            hidden, *_ = self.unroll(lstm_step, driven, first_step_starts(steps, streams), [zeros, zeros], w_h)
        top[0].value = hidden.reshape(top[0].shape)
