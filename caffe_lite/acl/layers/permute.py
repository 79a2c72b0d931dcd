from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.permute import PermuteLayer, ReverseLayer, TransposeLayer


@accelerates
class ACLPermuteLayer(ACLOperator, PermuteLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLTransposeLayer(ACLOperator, TransposeLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLReverseLayer(ACLOperator, ReverseLayer):
    bypass_bit = Bypass.LAYOUT
