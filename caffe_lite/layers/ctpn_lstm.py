"""CTPN's Lstm, which is spelt and stored otherwise than BVLC's LSTM."""

from caffe_lite import ops
from caffe_lite.blob import StandIn
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.continuation_indicator import first_step_starts
from caffe_lite.layers.recurrent import LSTMLayer, lstm_step


@register_layer("Lstm")
class CTPNLstmLayer(LSTMLayer, OpsLayer):
    """Takes (T, N, inputs), and starts every sequence afresh. The blobs are W_x, W_h and b."""

    bottoms = tops = (1, 1)
    origin = "CTPN"
    parameters = ("lstm_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.lstm_param
        self.require_axes(bottom[0], 3)
        self.size, self.inputs, self.static_inputs = param.num_output, bottom[0].shape[2], []
        self.require_positive(num_output=self.size, inputs=self.inputs)
        if param.batch_size != 1:
            raise self.error("batch_size asks for streams that are interleaved along axis 0, which is not implemented")
        w_x, b, w_h = self.weight_shapes()
        self.declare_parameters((w_x, param.weight_filler), (w_h, param.weight_filler), (b, param.bias_filler))

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 3)
        state = StandIn((1, bottom[0].shape[1], self.size))
        super().Reshape([bottom[0], StandIn(bottom[0].shape[:2]), state, state], top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        steps, streams, size = top[0].shape
        w_x, w_h, b = self.blob_values()
        zeros = ops.full((1, streams, size), 0)
        driven = self.drive(bottom[0].value, w_x, b)
        top[0].value, *_ = self.unroll(lstm_step, driven, first_step_starts(steps, streams), [zeros, zeros], w_h)
