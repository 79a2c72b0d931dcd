"""The types of layer that well-known forks define, and that are not implemented."""

import re
from collections.abc import Iterable

from caffe_lite.errors import nearest

_TYPES = {
    "SSD": "AnnotatedData DetectionEvaluate MultiBoxLoss",
    "SSD and C3D": "VideoData",
    "C3D": "BlackHole Deconvolution3D L2Normalize VolumeData",
    "Fast R-CNN": "SmoothL1Loss",
    "R-FCN": "BoxAnnotatorOHEM SmoothL1LossOHEM SoftmaxWithLossOHEM",
    "MNC": "MaskPooling MaskResize ROIWarping",
    "DeepLab": "AdaptiveBiasChannel BiasChannel DenseCRF DomainTransform DomainTransformForwardOnly ImageSegData "
    "MatRead MatWrite SegAccuracy SpatialProduct UniqueLabel",
    "HED": "ImageLabelmapData",
    "FlowNet": "BlackAugmentation Correlation1D CustomData DisparityData FloatReader FloatWriter FlowAugmentation "
    "GenerateAugmentationParameters ImgReader ImgWriter L1Loss LpqLoss Mean NegReLU PFMWriter",
    "Cascade R-CNN": "BboxAccuracy DetectionData DetectionGroupAccuracy DetectionGroupLoss EvalData FrcnnOutput "
    "HardMining ProposalTarget",
    "MS-CNN": "DetectionAccuracy DetectionLoss ImageGtData",
    "caffe_ocr": "ReverseTime SoftmaxWithLossMultiLabel WarpCTCLoss",
    "CRF-as-RNN": "BoxFeatures BoxTerm ChannelSelect GN GradientBlock IOUAccuracy ImageLabelData InstanceID "
    "InterpVariable ROIUnpooling ShapeTerm",
    "SpatialTransformerLayer": "LocLoss PowerFile STLoss",
    "MobileNet-YOLO": "RegionLoss SegmentationEvaluate YoloSeg Yolov3",
    "Ristretto": "ConvolutionRistretto DeconvolutionRistretto FcRistretto LRNRistretto",
    "NVCaffe": "DetectNetTransformation",
    "inisis/caffe": "BatchNormKyle BilinearInterpolate Resize Unsqueeze",
    "Synopsys Caffe": "Add Atan Attention BatchToSpaceND BroadcastTo Ceil CountNonzero CropAndResize Div "
    "EmbeddingLookup ExpandDimsND Floor FloorDiv FloorMod GRU Gather GatherND GatherV2 Gemm HardTanH LSTMV2 LayerNorm "
    "LogSoftmax LpNormalization MaskRCNNDetection MaskRCNNProposal MatMul Maximum Minimum MirrorPad Mul NMS NMSGather "
    "NonMaxSuppression NotEqual OneHot Pad PeepholeLSTM Pow PyramidROIAlign RNNv2 Range ReduceAll ReduceAny ReduceL1 "
    "ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ResizeBilinear ReverseSequence Round "
    "SSDDecoder SSDSort ScaledTanH ScatterND SeLU Shape SimpleRNN Sin Softsign SpaceToBatchND SpaceToDepth "
    "SpatialBatchingPooling Stack StridedSlice Sub ThresholdedReLU TileND TopkGather Unstack UpsampleDarknet XLU "
    "YoloV2Loss YoloV3Loss",
}
FORK_OF = {name: fork for fork, names in _TYPES.items() for name in names.split()}
_BY_LETTERS = {name.lower(): name for name in FORK_OF}

_WRITE_IT = "you can write it as a Python layer, or add it with caffe.register_layer"
_WAYS_OUT = {
    "Ristretto": "it quantises Caffe's own layer, so for float32 answers use the prototxt from before that",
}
_EXPLAINED = {
    "BReLU": 'it is a fork\'s ReLU with an upper bound: use the type "Clip", with min 0 and that bound as max'
}

# Forks' names are often much like Caffe's, and following a wrong hint gives a net that runs and is wrong.
_SURELY_A_SLIP = 0.85


def advice_on_type(kind: str, known: Iterable[str], way_out: str = _WRITE_IT) -> str:
    """A clause about a type that is not among the `known`."""
    if kind in _EXPLAINED:
        return f"; {_EXPLAINED[kind]}"
    if fork := FORK_OF.get(kind):
        return f"; it is a layer of {fork}, and is not implemented: {_WAYS_OUT.get(fork, way_out)}"
    near = nearest(kind, known, _SURELY_A_SLIP)
    if near is None:
        return f"; it may come from a fork of Caffe that is not supported: {way_out}"
    if _is_variant(kind, near):
        return f'; it may be a fork\'s variant of "{near}", which would give other answers: {way_out}'
    return f'; did you mean "{near}"?'


def advice_on_v1_type(kind: str, known: Iterable[str]) -> str:
    """The same for a name in the older format, such as SMOOTH_L1_LOSS."""
    way_out = 'if the list of layers has it, rewrite the file with "layer" in place of "layers"'
    return advice_on_type(_BY_LETTERS.get(_letters(kind), kind), known, way_out)


def advice_on_block(field: str, known: Iterable[str]) -> str:
    """The same for a layer's `*_param`."""
    stem = field.removesuffix("_param")
    if kind := _BY_LETTERS.get(_letters(stem)):
        return f"; it is for the {kind} layer of {FORK_OF[kind]}, which is not implemented"
    if explained := next((text for kind, text in _EXPLAINED.items() if _letters(kind) == _letters(stem)), None):
        return f"; {explained}"
    near = nearest(stem, [name.removesuffix("_param") for name in known if name.endswith("_param")], _SURELY_A_SLIP)
    slip = "" if near is None or _is_variant(stem, near) else f'; did you mean "{near}_param"?'
    return f" (it may come from a fork of Caffe that is not supported){slip}"


def _is_variant(name: str, near: str) -> bool:
    """Forks name a layer by adding to the name of one that it is like, as in CReLU, or by changing a number in it."""
    adds_letters = _letters(near) in _letters(name) and _letters(near) != _letters(name)
    return adds_letters or re.findall(r"\d", name) != re.findall(r"\d", near)


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
