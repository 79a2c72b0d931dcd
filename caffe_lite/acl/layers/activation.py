from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.activation import (
    AbsValLayer,
    BNLLLayer,
    ClipLayer,
    ELULayer,
    ExpLayer,
    LogLayer,
    PowerLayer,
    SigmoidLayer,
    SwishLayer,
    TanHLayer,
    ThresholdLayer,
)


@accelerates
class ACLAbsValLayer(ACLOperator, AbsValLayer):
    bypass_bit = Bypass.ABSVAL


@accelerates
class ACLBNLLLayer(ACLOperator, BNLLLayer):
    bypass_bit = Bypass.BNLL


@accelerates
class ACLSigmoidLayer(ACLOperator, SigmoidLayer):
    bypass_bit = Bypass.SIGMOID


@accelerates
class ACLTanHLayer(ACLOperator, TanHLayer):
    bypass_bit = Bypass.TANH


@accelerates
class ACLELULayer(ACLOperator, ELULayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLSwishLayer(ACLOperator, SwishLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLThresholdLayer(ACLOperator, ThresholdLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLExpLayer(ACLOperator, ExpLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLLogLayer(ACLOperator, LogLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLPowerLayer(ACLOperator, PowerLayer):
    bypass_bit = Bypass.ACTIVATION


@accelerates
class ACLClipLayer(ACLOperator, ClipLayer):
    bypass_bit = Bypass.ACTIVATION
