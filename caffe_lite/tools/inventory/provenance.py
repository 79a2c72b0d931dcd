"""Which generation and which fork of Caffe a definition was written for."""

from collections.abc import Iterator
from typing import Any

from caffe_lite.acl.catalogue import origin_of
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter

_FIRST_FORK_NUMBER = 7001  # see proto/caffe.proto
_UNKNOWN = "an unidentified fork"

# LayerParameter numbers its fields fork by fork. These are the first of each.
_FIRST_FIELDS = {
    "annotated_data_param": "SSD",
    "roi_pooling_param": "Faster R-CNN",
    "box_annotator_ohem_param": "R-FCN",
    "bn_param": "SegNet",
    "adaptive_bias_channel_param": "DeepLab",
    "shuffle_channel_param": "ShuffleNet",
    "region_loss_param": "MobileNet-YOLO",
    "convolution3d_param": "C3D",
    "local_param": "CaffeOnACL",
    "forward_type": "NVCaffe",
    "split_param": "Intel Caffe",
    "proposal_param": "OpenCV",
    "roi_align_param": _UNKNOWN,
    "accum_param": "FlowNet",
    "expmax_param": "LiteFlowNet",
    "unpooling_param": "DeconvNet",
    "bbox_reg_param": "Cascade R-CNN",
    "hardsigmoid_param": _UNKNOWN,
}
# Fields that forks added to BVLC's messages, where one fork is known for them.
_TELLING_FIELDS = {
    **dict.fromkeys(["default_forward_type", "default_forward_math", "scale_bias", "conv_algos_override"], "NVCaffe"),
    **dict.fromkeys(["default_backward_type", "default_backward_math", "global_grad_scale"], "NVCaffe"),
    **dict.fromkeys(["resize_param", "distort_param", "expand_param", "emit_constraint"], "SSD"),
    **dict.fromkeys(["kernel_depth", "temporal_stride", "temporal_pad"], "C3D"),
    **dict.fromkeys(["avg_include_pad", "use_weight_bias", "conv_algorithm"], "Intel Caffe"),
    **dict.fromkeys(["pad_l", "pad_r", "pad_t", "pad_b"], "TensorFlow ports"),
    "ceil_mode": "Torch ports",
    "scale_train": "Faster R-CNN",
    "sample_weights_test": "SegNet",
    "pad_mode": "caffe_lite",
}


def format_of(written: NetParameter) -> str:
    """Of a definition that has not been upgraded: "V0", "V1" or "current"."""
    if any(layer.HasField("layer") for layer in written.layers):
        return "V0"
    return "V1" if written.layers else "current"


def forks_of(definition: NetParameter) -> dict[str, list[str]]:
    """For each fork, the layer types and fields that point to it. Empty for BVLC Caffe's own."""
    signs = [(_TELLING_FIELDS.get(name, _UNKNOWN), name) for name in _added_fields(definition)]
    for layer in definition.layer:
        blocks = [field for field, _ in layer.ListFields() if field.number >= _FIRST_FORK_NUMBER]
        origin = origin_of(layer.type)
        if origin is None:
            signs.append((_fork_of(blocks[0].number) if blocks else _UNKNOWN, layer.type))
        elif origin != "BVLC":
            signs.append((origin, layer.type))
        else:
            signs += [(_fork_of(field.number), field.name) for field in blocks]
        for field, block in layer.ListFields():
            if field not in blocks and field.message_type and field.has_presence:
                signs += [(_TELLING_FIELDS.get(name, _UNKNOWN), name) for name in _added_fields(block)]
    return _fewest_forks({sign: forks.split(", ") for forks, sign in sorted(signs, key=lambda s: s[0] != _UNKNOWN)})


def _fewest_forks(candidates: dict[str, list[str]]) -> dict[str, list[str]]:
    """Several forks have some layers. Name first the one that explains most, or all those that explain the same."""
    found = {}
    while candidates:
        explained: dict[str, list[str]] = {}
        for sign, forks in candidates.items():
            for fork in forks:
                explained.setdefault(fork, []).append(sign)
        most = max(explained.values(), key=len)
        found[" or ".join(fork for fork, signs in explained.items() if signs == most)] = most
        candidates = {sign: forks for sign, forks in candidates.items() if sign not in most}
    return found


def _added_fields(message: Any) -> Iterator[str]:
    return (field.name for field, _ in message.ListFields() if field.number >= _FIRST_FORK_NUMBER)


def _fork_of(number: int) -> str:
    fields = LayerParameter.DESCRIPTOR.fields_by_name
    return [fork for first, fork in _FIRST_FIELDS.items() if fields[first].number <= number][-1]
