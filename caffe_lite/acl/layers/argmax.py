"""ArgMax."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.argmax import ArgMaxLayer


@accelerates
class ACLArgMaxLayer(ACLOperator, ArgMaxLayer):
    bypass_bit = Bypass.REDUCE
