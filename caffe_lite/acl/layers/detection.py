"""The layers of detectors that need not stay on the host."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.prior_box import PriorBoxLayer
from caffe_lite.layers.roi_pooling import PSROIPoolingLayer, ROIPoolingLayer


@accelerates
class ACLPriorBoxLayer(ACLOperator, PriorBoxLayer):
    bypass_bit = Bypass.DETECTION


@accelerates
class ACLROIPoolingLayer(ACLOperator, ROIPoolingLayer):
    bypass_bit = Bypass.DETECTION


@accelerates
class ACLPSROIPoolingLayer(ACLOperator, PSROIPoolingLayer):
    bypass_bit = Bypass.DETECTION
