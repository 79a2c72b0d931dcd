from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.scale import BiasLayer, ScaleLayer


@accelerates
class ACLScaleLayer(ACLOperator, ScaleLayer):
    bypass_bit = Bypass.SCALE


@accelerates
class ACLBiasLayer(ACLOperator, BiasLayer):
    bypass_bit = Bypass.SCALE
