from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.shuffle import DepthToSpaceLayer, PixelShuffleLayer, ReorgLayer, ShuffleChannelLayer


@accelerates
class ACLShuffleChannelLayer(ACLOperator, ShuffleChannelLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLReorgLayer(ACLOperator, ReorgLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLDepthToSpaceLayer(ACLOperator, DepthToSpaceLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLPixelShuffleLayer(ACLOperator, PixelShuffleLayer):
    bypass_bit = Bypass.LAYOUT
