from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.upsample import UpsampleLayer


@accelerates
class ACLUpsampleLayer(ACLOperator, UpsampleLayer):
    bypass_bit = Bypass.RESIZE
