from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.deformable_convolution import DeformableConvolutionLayer


@accelerates
class ACLDeformableConvolutionLayer(ACLOperator, DeformableConvolutionLayer):
    bypass_bit = Bypass.CONV
