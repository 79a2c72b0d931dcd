from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.im2col import Im2colLayer


@accelerates
class ACLIm2colLayer(ACLOperator, Im2colLayer):
    bypass_bit = Bypass.LAYOUT
