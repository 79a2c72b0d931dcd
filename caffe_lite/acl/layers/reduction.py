from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.reduction import ReductionLayer


@accelerates
class ACLReductionLayer(ACLOperator, ReductionLayer):
    bypass_bit = Bypass.REDUCE
