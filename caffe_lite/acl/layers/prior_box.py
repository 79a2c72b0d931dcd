from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.prior_box import PriorBoxLayer


@accelerates
class ACLPriorBoxLayer(ACLOperator, PriorBoxLayer):
    bypass_bit = Bypass.DETECTION
