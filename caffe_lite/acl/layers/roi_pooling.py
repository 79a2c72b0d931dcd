from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.roi_pooling import PSROIPoolingLayer, ROIPoolingLayer


@accelerates
class ACLROIPoolingLayer(ACLOperator, ROIPoolingLayer):
    bypass_bit = Bypass.DETECTION


@accelerates
class ACLPSROIPoolingLayer(ACLOperator, PSROIPoolingLayer):
    bypass_bit = Bypass.DETECTION
