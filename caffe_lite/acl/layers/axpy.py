from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.axpy import AxpyLayer


@accelerates
class ACLAxpyLayer(ACLOperator, AxpyLayer):
    bypass_bit = Bypass.SCALE
