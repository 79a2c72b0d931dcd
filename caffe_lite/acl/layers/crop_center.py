from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.crop_center import CropCenterLayer


@accelerates
class ACLCropCenterLayer(ACLOperator, CropCenterLayer):
    bypass_bit = Bypass.LAYOUT
