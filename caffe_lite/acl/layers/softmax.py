from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.softmax import SoftmaxLayer


@accelerates
class ACLSoftmaxLayer(ACLOperator, SoftmaxLayer):
    bypass_bit = Bypass.SOFTMAX
