from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.bn import BNLayer


@accelerates
class ACLBNLayer(ACLOperator, BNLayer):
    bypass_bit = Bypass.BN
