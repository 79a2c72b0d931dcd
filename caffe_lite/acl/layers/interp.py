from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.interp import InterpLayer


@accelerates
class ACLInterpLayer(ACLOperator, InterpLayer):
    bypass_bit = Bypass.RESIZE
