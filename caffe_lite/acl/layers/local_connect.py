from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.local_connect import LocalConnectLayer


@accelerates
class ACLLocalConnectLayer(ACLOperator, LocalConnectLayer):
    bypass_bit = Bypass.LC
