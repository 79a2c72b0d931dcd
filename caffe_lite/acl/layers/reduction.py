"""The layers that sum over axes or windows."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.mvn import MVNLayer
from caffe_lite.layers.reduction import ReductionLayer
from caffe_lite.layers.spp import SPPLayer


@accelerates
class ACLReductionLayer(ACLOperator, ReductionLayer):
    bypass_bit = Bypass.REDUCE


@accelerates
class ACLMVNLayer(ACLOperator, MVNLayer):
    bypass_bit = Bypass.NORMALIZE


@accelerates
class ACLSPPLayer(ACLOperator, SPPLayer):
    bypass_bit = Bypass.POOLING
