from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.roi_align import ROIAlignLayer


@accelerates
class ACLROIAlignLayer(ACLOperator, ROIAlignLayer):
    bypass_bit = Bypass.DETECTION
