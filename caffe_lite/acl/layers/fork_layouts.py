"""The forks' layers that only move values."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.continuation_indicator import ContinuationIndicatorLayer
from caffe_lite.layers.crop_center import CropCenterLayer
from caffe_lite.layers.permute import PermuteLayer, ReverseLayer, TransposeLayer
from caffe_lite.layers.shuffle import DepthToSpaceLayer, ReorgLayer, ShuffleChannelLayer


@accelerates
class ACLPermuteLayer(ACLOperator, PermuteLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLTransposeLayer(ACLOperator, TransposeLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLReverseLayer(ACLOperator, ReverseLayer):
    bypass_bit = Bypass.LAYOUT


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
class ACLCropCenterLayer(ACLOperator, CropCenterLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLContinuationIndicatorLayer(ACLOperator, ContinuationIndicatorLayer):
    bypass_bit = Bypass.LAYOUT
