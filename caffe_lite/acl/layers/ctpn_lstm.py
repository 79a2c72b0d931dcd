from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.ctpn_lstm import CTPNLstmLayer


@accelerates
class ACLCTPNLstmLayer(ACLOperator, CTPNLstmLayer):
    bypass_bit = Bypass.RECURRENT
