from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.parameter import ParameterLayer


@accelerates
class ACLParameterLayer(ACLOperator, ParameterLayer):
    bypass_bit = Bypass.LAYOUT
