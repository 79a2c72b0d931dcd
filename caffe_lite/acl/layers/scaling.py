"""The forks' layers that scale channels."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.axpy import AxpyLayer
from caffe_lite.layers.bn import BNLayer
from caffe_lite.layers.normalize import NormalizeLayer


@accelerates
class ACLBNLayer(ACLOperator, BNLayer):
    bypass_bit = Bypass.BN


@accelerates
class ACLNormalizeLayer(ACLOperator, NormalizeLayer):
    bypass_bit = Bypass.NORMALIZE


@accelerates
class ACLAxpyLayer(ACLOperator, AxpyLayer):
    bypass_bit = Bypass.SCALE
