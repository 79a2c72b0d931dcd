"""The layers that join values or give them another name or shape."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layer import Blobs
from caffe_lite.layers.concat import ConcatLayer
from caffe_lite.layers.reshape import FlattenLayer, ReshapeLayer, SplitLayer


@accelerates
class ACLConcatLayer(ACLOperator, ConcatLayer):
    bypass_bit = Bypass.CONCAT

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        return "every Concat"


@accelerates
class ACLSplitLayer(ACLOperator, SplitLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLFlattenLayer(ACLOperator, FlattenLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLReshapeLayer(ACLOperator, ReshapeLayer):
    bypass_bit = Bypass.LAYOUT
