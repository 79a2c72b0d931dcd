"""The layers without weights that combine or repeat neighbouring values."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.lrn import LRNLayer
from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.layers.resize_nearest import ResizeNearestLayer
from caffe_lite.layers.softmax import SoftmaxLayer


@accelerates
class ACLPoolingLayer(ACLOperator, PoolingLayer):
    bypass_bit = Bypass.POOLING


@accelerates
class ACLLRNLayer(ACLOperator, LRNLayer):
    bypass_bit = Bypass.LRN


@accelerates
class ACLSoftmaxLayer(ACLOperator, SoftmaxLayer):
    bypass_bit = Bypass.SOFTMAX


@accelerates
class ACLResizeNearestLayer(ACLOperator, ResizeNearestLayer):
    bypass_bit = Bypass.RESIZE
