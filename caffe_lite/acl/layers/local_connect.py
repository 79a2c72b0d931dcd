"""The locally connected layer."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.local_connect import LocalConnectLayer


@accelerates
class ACLLocalConnectLayer(ACLOperator, LocalConnectLayer):
    bypass_bit = Bypass.LC
