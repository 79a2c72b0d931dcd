from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.box_regression import DecodeBBoxLayer


@accelerates
class ACLDecodeBBoxLayer(ACLOperator, DecodeBBoxLayer):
    bypass_bit = Bypass.DETECTION
