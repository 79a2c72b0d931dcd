"""Fields and tops from Caffe's forks that must not pass unnoticed."""

from collections.abc import Iterator
from typing import Any

from caffe_lite.proto import caffe_pb2

_FIRST_FORK_NUMBER = 7001  # see proto/caffe.proto

_THIRD_AXIS = "a third spatial axis"
_FUSION = "Intel Caffe's fused layers"
_INTEGERS = "integer inference"
_QUANTISATION = "the quantised arithmetic of Ristretto or Intel Caffe"
_LOSS = "a fork's weighting of the loss"
_WAYS_OUT = {
    _FUSION: "; use the prototxt that Intel's tool was given",
    _QUANTISATION: "; the weights are still floats, so for float32 answers use the prototxt from before it was "
    'quantised, or delete these blocks and any "Ristretto" in a type',
}
_FUSED = dict.fromkeys(["relu", "negative_slope", "fusion_type", "coeff"], _FUSION)
_QUANTIZED = dict.fromkeys(["paramq", "params", "scale_in", "scale_out", "a_min", "a_max"], _INTEGERS)
_VOLUME = dict.fromkeys(
    ["kernel_depth", "temporal_stride", "temporal_pad", "kernel_shape", "pad_shape", "stride_shape"], _THIRD_AXIS
)

# For each of a layer's messages, the fields that change its result and are not implemented, and what they ask for.
_REFUSED = {
    "argmax_param": {"softmax_threshold": "a thresholded softmax"},
    "batch_norm_param": _FUSED,
    "bn_param": {"axis": "statistics along another axis than the channels"},
    "concat_param": {"per_fla_fuse": _FUSION},
    "convolution_param": {**_FUSED, **_QUANTIZED, **_VOLUME},
    "denseblock_param": dict.fromkeys(
        ["pad_h", "pad_w", "conv_verticalStride", "conv_horizentalStride", "filter_H", "filter_W"],
        "another convolution than a padded 3 x 3",
    ),
    "inner_product_param": {**_FUSED, **_QUANTIZED},
    "loss_param": dict.fromkeys(
        ["pre_fixed_normalizer", "weight_by_label_freqs", "class_weighting", "label_smoothing", "is_num_scale"], _LOSS
    ),
    "lstm_param": _QUANTIZED,
    "pooling_param": {
        **_VOLUME,
        **dict.fromkeys(["kernel_size_3d", "stride_3d", "pad_3d", "axis"], _THIRD_AXIS),
        "torch_pooling": "a rounding that forks disagree on (round_mode: FLOOR rounds down)",
    },
    "relu_param": {"fuse": _FUSION},
    "relu6_param": {"fuse": _FUSION},
    "reorg_param": {"reverse": "the inverse permutation"},
    "yolov3_detection_output_param": {"gaussian_box": "Gaussian YOLO's decoding"},
}
# The types that do read a third spatial axis.
_READ_BY = {
    **dict.fromkeys(["Convolution3D", "Pooling3D"], ("kernel_depth", "temporal_stride", "temporal_pad")),
    **dict.fromkeys(["NdConvolution", "NdPooling"], ("kernel_shape", "pad_shape", "stride_shape")),
}
# Forks mostly added other ways to prepare the data to these, so all their additions are refused but the harmless.
_DATA_MESSAGES = {"transform_param", "data_param", "image_data_param"}
_HARMLESS = {
    *("threads", "parser_threads", "cache", "precache", "use_gpu_transform", "dataset_share_per_node"),
    *("random_seed", "show_data", "display", "debug_params"),
}

# Messages whose number means something else in a fork, and the layer types that read them in BVLC Caffe.
_CONTESTED = {
    "embed_param": {"Embed"},
    "tile_param": {"Tile"},
    "input_param": {"Input"},
    "crop_param": {"Crop"},
    "parameter_param": {"Parameter"},
    "recurrent_param": {"LSTM", "RNN"},
    "swish_param": {"Swish"},
    "clip_param": {"Clip"},
}


def unsupported_fields(layer: caffe_pb2.LayerParameter) -> list[str]:
    """A message for each field or top of a fork that would change this layer's result, and is not implemented."""
    refused = [("quantization_param", _QUANTISATION)] if layer.HasField("quantization_param") else []
    for block, param in layer.ListFields():
        if block.name in _REFUSED or block.name in _DATA_MESSAGES:
            for field, value in param.ListFields():
                is_read = field.name in _READ_BY.get(layer.type, ())
                if (effect := refused_effect(block.name, field)) and not is_read and not _is_neutral(field, value):
                    refused.append((f"{block.name}.{field.name}", effect))
    if layer.loss_param.normalization == caffe_pb2.LossParameter.PRE_FIXED:
        refused.append(("loss_param.normalization: PRE_FIXED", _LOSS))
    messages = [
        f"{name} asks for {effect}, which is not implemented{_WAYS_OUT.get(effect, '')}" for name, effect in refused
    ]
    if layer.type == "DetectionOutput" and len(layer.top) == 2:
        messages.append(
            f'a second top, "{layer.top[1]}", is for TensorRT\'s plugin, which counts its rows there (keep_count). '
            "Delete that line: the first top has a row for each detection"
        )
    return messages


def refused_effect(block: str, field: Any) -> str | None:
    """What the field asks for, if that is not implemented."""
    if block not in _DATA_MESSAGES:
        return _REFUSED.get(block, {}).get(field.name)
    is_refused = field.number >= _FIRST_FORK_NUMBER and field.name not in _HARMLESS
    return "a fork's way of preparing the data" if is_refused else None


def _is_neutral(field: Any, value: Any) -> bool:
    is_scalar = field.has_presence and field.message_type is None
    return is_scalar and value == field.default_value


def ambiguous_fields(layer: caffe_pb2.LayerParameter) -> Iterator[tuple[Any, str]]:
    """Each (message, field name) that does nothing in BVLC Caffe, but in a binary file may be a fork's setting."""
    for name, readers in _CONTESTED.items():
        if layer.HasField(name) and layer.type not in readers:
            yield layer, name
    pooling = layer.pooling_param
    if pooling.HasField("round_mode") and pooling.round_mode == pooling.CEIL:
        yield pooling, "round_mode"  # the same bytes as `ceil_mode: false` and `avg_include_pad: false`
