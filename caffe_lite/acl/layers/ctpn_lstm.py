"""CTPN's Lstm."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.ctpn_lstm import CTPNLstmLayer


@accelerates
class ACLCTPNLstmLayer(ACLOperator, CTPNLstmLayer):
    bypass_bit = Bypass.RECURRENT
