from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.argmax import ArgMaxLayer


@accelerates
class ACLArgMaxLayer(ACLOperator, ArgMaxLayer):
    bypass_bit = Bypass.REDUCE
