from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.flow_arithmetic import ChannelNormLayer, ExpMaxLayer, NegSquareLayer


@accelerates
class ACLChannelNormLayer(ACLOperator, ChannelNormLayer):
    bypass_bit = Bypass.NORMALIZE


@accelerates
class ACLExpMaxLayer(ACLOperator, ExpMaxLayer):
    bypass_bit = Bypass.NORMALIZE


@accelerates
class ACLNegSquareLayer(ACLOperator, NegSquareLayer):
    bypass_bit = Bypass.ACTIVATION
