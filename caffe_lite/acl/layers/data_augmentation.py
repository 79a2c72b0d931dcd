from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.data_augmentation import DataAugmentationLayer


@accelerates
class ACLDataAugmentationLayer(ACLOperator, DataAugmentationLayer):
    bypass_bit = Bypass.NORMALIZE
