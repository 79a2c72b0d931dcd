from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.volume import Convolution3DLayer, NdConvolutionLayer, NdPoolingLayer, Pooling3DLayer


@accelerates
class ACLConvolution3DLayer(ACLOperator, Convolution3DLayer):
    bypass_bit = Bypass.CONV


@accelerates
class ACLNdConvolutionLayer(ACLOperator, NdConvolutionLayer):
    bypass_bit = Bypass.CONV


@accelerates
class ACLNdPoolingLayer(ACLOperator, NdPoolingLayer):
    bypass_bit = Bypass.POOLING


@accelerates
class ACLPooling3DLayer(ACLOperator, Pooling3DLayer):
    bypass_bit = Bypass.POOLING
