from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layer import Blobs
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer, DepthwiseConvolutionLayer

_FEW_CHANNELS = 150  # as in CaffeOnACL


@accelerates
class ACLConvolutionLayer(ACLOperator, ConvolutionLayer):
    bypass_bit = Bypass.CONV

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        sides = [axis.kernel for axis in self.spatial]
        if 1 in sides:
            return "a kernel side of 1"
        if 3 in sides and self.inputs < _FEW_CHANNELS:
            return f"a kernel side of 3 and fewer than {_FEW_CHANNELS} input channels"
        return None


@accelerates
class ACLDepthwiseConvolutionLayer(ACLConvolutionLayer, DepthwiseConvolutionLayer):
    pass


@accelerates
class ACLDeconvolutionLayer(ACLOperator, DeconvolutionLayer):
    bypass_bit = Bypass.DECONV
