from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.recurrent import LSTMLayer, LSTMUnitLayer, RNNLayer


@accelerates
class ACLRNNLayer(ACLOperator, RNNLayer):
    bypass_bit = Bypass.RECURRENT


@accelerates
class ACLLSTMLayer(ACLOperator, LSTMLayer):
    bypass_bit = Bypass.RECURRENT


@accelerates
class ACLLSTMUnitLayer(ACLOperator, LSTMUnitLayer):
    bypass_bit = Bypass.RECURRENT
