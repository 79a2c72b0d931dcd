from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.normalize import NormalizeLayer


@accelerates
class ACLNormalizeLayer(ACLOperator, NormalizeLayer):
    bypass_bit = Bypass.NORMALIZE
