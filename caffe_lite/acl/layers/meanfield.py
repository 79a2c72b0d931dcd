"""The accelerated subclass of layers/meanfield.py."""

from caffe_lite.acl.operator import ACLOperator
from caffe_lite.core.masks import Bypass
from caffe_lite.core.registry import register_layer
from caffe_lite.layers.meanfield import MeanfieldIterations, MultiStageMeanfieldLayer


class ACLMeanfieldIterations(ACLOperator, MeanfieldIterations):
    bypass_bit = Bypass.RECURRENT


@register_layer("MultiStageMeanfield")
class ACLMultiStageMeanfieldLayer(MultiStageMeanfieldLayer, ACLMeanfieldIterations):
    """The host's part stays outermost, and its `super()` call is what reaches the device."""
