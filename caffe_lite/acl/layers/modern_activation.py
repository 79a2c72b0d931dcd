from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.modern_activation import (
    GeluLayer,
    HardSigmoidLayer,
    HardSwishLayer,
    IdentityLayer,
    MishLayer,
    SoftplusLayer,
)


@accelerates
class ACLGeluLayer(ACLOperator, GeluLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLHardSigmoidLayer(ACLOperator, HardSigmoidLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLHardSwishLayer(ACLOperator, HardSwishLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLIdentityLayer(ACLOperator, IdentityLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLMishLayer(ACLOperator, MishLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLSoftplusLayer(ACLOperator, SoftplusLayer):
    bypass_bit = Bypass.BNLL
