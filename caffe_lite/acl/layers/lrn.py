from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.lrn import LRNLayer


@accelerates
class ACLLRNLayer(ACLOperator, LRNLayer):
    bypass_bit = Bypass.LRN
