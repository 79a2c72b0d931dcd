from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.correlation import CorrelationLayer


@accelerates
class ACLCorrelationLayer(ACLOperator, CorrelationLayer):
    bypass_bit = Bypass.CONV
