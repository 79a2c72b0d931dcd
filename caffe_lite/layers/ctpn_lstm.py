"""CTPN's Lstm, which is spelt and stored otherwise than BVLC's LSTM."""

from caffe_lite.blob import Blob
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.continuation_indicator import first_step_starts
from caffe_lite.layers.recurrent import LSTMLayer
from caffe_lite.ops import Ops


@register_layer("Lstm")
class CTPNLstmLayer(LSTMLayer):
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
        state = Blob(1, bottom[0].shape[1], self.size)
        super().Reshape([bottom[0], Blob(bottom[0].shape[:2]), state, state], top)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (steps, streams, size), (w_x, w_h, b) = top[0].shape, weights
        cont, state = first_step_starts(ops, steps, streams), ops.fill(ops.empty((1, streams, size)), 0)
        return super().compute(ops, [bottom[0], cont, state, state], top, [w_x, b, w_h])[:1]
