from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.unpooling import MaxUnpoolLayer, UnpoolingLayer


@accelerates
class ACLMaxUnpoolLayer(ACLOperator, MaxUnpoolLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLUnpoolingLayer(ACLOperator, UnpoolingLayer):
    bypass_bit = Bypass.RESIZE
