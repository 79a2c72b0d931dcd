"""The types of layer that well-known forks define, and that are not implemented."""

from caffe_lite.errors import did_you_mean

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

# Forks' names are often much like Caffe's, and following a wrong hint gives a net that runs and is wrong.
_SURELY_A_SLIP = 0.85


def advice_on_type(kind: str, known: list[str]) -> str:
    """A clause about a type that is not among the `known`."""
    if kind in FORK_OF:
        return f"; it is a layer of {FORK_OF[kind]}, and is not implemented"
    return did_you_mean(kind, known, _SURELY_A_SLIP) or "; it may come from a fork of Caffe that is not supported"


def advice_on_block(field: str, known: list[str]) -> str:
    """The same for a layer's `*_param`."""
    kind = _BY_LETTERS.get(field.removesuffix("_param").replace("_", "").lower())
    if kind:
        return f"; it is for the {kind} layer of {FORK_OF[kind]}, which is not implemented"
    stems = [name.removesuffix("_param") for name in known if name.endswith("_param")]
    slip = did_you_mean(field.removesuffix("_param"), stems, _SURELY_A_SLIP).replace('"?', '_param"?')
    return f" (it may come from a fork of Caffe that is not supported){slip}"
