from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.spp import SPPLayer


@accelerates
class ACLSPPLayer(ACLOperator, SPPLayer):
    bypass_bit = Bypass.POOLING
