"""The elementwise layers that fuse into the kernel before them."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layer import Blobs
from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.layers.eltwise import EltwiseLayer
from caffe_lite.layers.relu import PReLULayer, ReLU6Layer, ReLULayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer


@accelerates
class ACLBatchNormLayer(ACLOperator, BatchNormLayer):
    bypass_bit = Bypass.BN

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        return None if self.use_global_stats else "use_global_stats is false"

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        return "every BatchNorm"


@accelerates
class ACLScaleLayer(ACLOperator, ScaleLayer):
    bypass_bit = Bypass.SCALE


@accelerates
class ACLBiasLayer(ACLOperator, BiasLayer):
    bypass_bit = Bypass.SCALE


@accelerates
class ACLEltwiseLayer(ACLOperator, EltwiseLayer):
    bypass_bit = Bypass.ELTWISE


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


@accelerates
class ACLDropoutLayer(ACLOperator, DropoutLayer):
    bypass_bit = Bypass.ACTIVATION

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        return "its random mask is drawn on the host" if self.is_random else None
