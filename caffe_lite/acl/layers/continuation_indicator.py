from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.continuation_indicator import ContinuationIndicatorLayer


@accelerates
class ACLContinuationIndicatorLayer(ACLOperator, ContinuationIndicatorLayer):
    bypass_bit = Bypass.LAYOUT
