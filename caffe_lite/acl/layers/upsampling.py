"""The forks' layers that resize a map."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.interp import InterpLayer
from caffe_lite.layers.upsample import UpsampleLayer


@accelerates
class ACLInterpLayer(ACLOperator, InterpLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLUpsampleLayer(ACLOperator, UpsampleLayer):
    bypass_bit = Bypass.RESIZE
