from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.slice import AutoCropLayer, CropLayer, SilenceLayer, SliceLayer


@accelerates
class ACLSliceLayer(ACLOperator, SliceLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLCropLayer(ACLOperator, CropLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLSilenceLayer(ACLOperator, SilenceLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLAutoCropLayer(ACLOperator, AutoCropLayer):
    bypass_bit = Bypass.LAYOUT
