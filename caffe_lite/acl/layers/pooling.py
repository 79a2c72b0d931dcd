from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.pooling import PoolingLayer


@accelerates
class ACLPoolingLayer(ACLOperator, PoolingLayer):
    bypass_bit = Bypass.POOLING
