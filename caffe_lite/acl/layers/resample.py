from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.resample import AccumLayer, DownsampleLayer, ResampleLayer


@accelerates
class ACLAccumLayer(ACLOperator, AccumLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLDownsampleLayer(ACLOperator, DownsampleLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLResampleLayer(ACLOperator, ResampleLayer):
    bypass_bit = Bypass.RESIZE
