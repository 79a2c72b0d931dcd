from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.reshape import FlattenLayer, ReshapeLayer, SplitLayer, SqueezeLayer


@accelerates
class ACLSplitLayer(ACLOperator, SplitLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLFlattenLayer(ACLOperator, FlattenLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLReshapeLayer(ACLOperator, ReshapeLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLSqueezeLayer(ACLOperator, SqueezeLayer):
    bypass_bit = Bypass.LAYOUT
