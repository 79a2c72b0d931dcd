from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.eltwise import EltwiseLayer


@accelerates
class ACLEltwiseLayer(ACLOperator, EltwiseLayer):
    bypass_bit = Bypass.ELTWISE
