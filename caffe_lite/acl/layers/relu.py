from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layer import Blobs
from caffe_lite.layers.relu import PReLULayer, ReLU6Layer, ReLULayer


@accelerates
class ACLReLULayer(ACLOperator, ReLULayer):
    bypass_bit = Bypass.RELU

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        return "every ReLU"


@accelerates
class ACLReLU6Layer(ACLOperator, ReLU6Layer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLPReLULayer(ACLOperator, PReLULayer):
    bypass_bit = Bypass.ACTIVATION
