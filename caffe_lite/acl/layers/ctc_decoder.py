from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.ctc_decoder import CTCGreedyDecoderLayer


@accelerates
class ACLCTCGreedyDecoderLayer(ACLOperator, CTCGreedyDecoderLayer):
    bypass_bit = Bypass.REDUCE
