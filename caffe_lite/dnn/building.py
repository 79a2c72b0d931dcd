"""Makes a caffe_lite.Net of the layers as OpenCV reads them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import text_format

from caffe_lite.acl.catalogue import creator_for
from caffe_lite.core.registry import Creator, is_built_in
from caffe_lite.dnn import custom, functions, layers
from caffe_lite.dnn.matrices import as_matrix
from caffe_lite.dnn.model import INPUT_LAYER, Entry
from caffe_lite.errors import CaffeError
from caffe_lite.formats.unknown_fields import UnknownField
from caffe_lite.layers.slice import SilenceLayer
from caffe_lite.layers.writer import WriterLayer
from caffe_lite.net import Net, net_of_layers
from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter, NetParameter
from caffe_lite.support.shapes import Shape

BIASED = {
    **dict.fromkeys(["Convolution", "ConvolutionDepthwise", "Deconvolution"], "convolution_param"),
    "InnerProduct": "inner_product_param",
}
_WIDER: dict[str, Creator] = {
    "DataAugmentation": layers.DataAugmentation,
    "Eltwise": layers.Eltwise,
    "Proposal": layers.Proposal,
    "Reshape": layers.Reshape,
    "Scale": layers.Scale,
}


def build(
    entries: Sequence[Entry], shapes: Mapping[str, Shape], weights_of: Callable[[Entry], Sequence[np.ndarray]]
) -> tuple[Net, list[UnknownField]]:
    """The net, still without its weights, and the fields that nothing reads."""
    inputs = entries[0].outputs
    definition = NetParameter(state={"phase": TEST})
    sizes = [{"dim": shapes[name]} for name in inputs]
    definition.layer.add(name=INPUT_LAYER, type="Input", top=inputs, input_param={"shape": sizes})
    creators: dict[str, Creator] = {}
    ignored: list[UnknownField] = []
    for entry in entries[1:]:
        given, weights = entry.param, weights_of(entry)
        param = definition.layer.add(name=given.name, type=given.type, bottom=given.bottom, top=given.top)
        creator = _of_flat_settings(given.type, custom.settings_of(given, entry.unknown_fields), weights)
        if creator is None:
            param.CopyFrom(given)
            ignored += [field for field in entry.unknown_fields if not _adopt(param, field)]
            _follow_opencv(param, weights)
            creator = _wider(param, weights)
        elif given.type == "Resample":  # so that a copy of the net cannot take it for FlowNet's
            param.type = "Resize"
        if creator is not None:
            creators[param.name] = creator
    return net_of_layers(definition, creators), ignored


def _of_flat_settings(kind: str, settings: dict[str, Any], weights: Sequence[np.ndarray]) -> Creator | None:
    """The layers that take their fields from any block: the user's, and OpenCV's own."""
    if maker := custom.maker_for(kind):
        return functools.partial(custom.CustomLayer, user=maker(settings, tuple(map(as_matrix, weights))))
    if kind == "Resize" or (kind == "Resample" and settings.get("type") != "CUBIC"):
        return functools.partial(layers.Resize, settings=settings)
    if kind in functions.BY_TYPE:
        function, fields = functions.BY_TYPE[kind], functions.FIELDS.get(kind, ())
        keywords = {name: custom.number(settings[name]) for name in fields if name in settings}
        return functools.partial(layers.Function, function=functools.partial(function, **keywords))
    return None


def _wider(param: LayerParameter, weights: Sequence[np.ndarray]) -> Creator | None:
    creator = creator_for(param)
    if not is_built_in(creator):
        return None
    if isinstance(creator, type) and issubclass(creator, WriterLayer):  # only a script's own Net writes files
        return SilenceLayer
    if param.type == "Convolution" and weights and weights[0].ndim > 3 and weights[0].size:
        return functools.partial(layers.Convolution, group_inputs=weights[0].shape[1])
    return _WIDER.get(param.type)


def _adopt(param: LayerParameter, field: UnknownField) -> bool:
    """OpenCV does not mind which block a field is in. Return whether the layer has one of that name."""
    name = field.path[-1]
    if param.type in ("ReLU6", "Clip") and name in ("min_value", "max_value"):
        if param.type == "ReLU6":
            param.type, param.clip_param.min, param.clip_param.max = "Clip", 0, 6
        setattr(param.clip_param, name[:3], custom.number(field.text))
        return True
    for block in getattr(creator_for(param), "parameters", ()) if field.path[0].endswith("_param") else ():
        if name in getattr(param, block).DESCRIPTOR.fields_by_name:
            try:
                text_format.Merge(f"{name}: {field.text}", getattr(param, block))
            except text_format.ParseError:
                raise CaffeError(f'layer "{param.name}": {field.text!r} is no value for {name}') from None
            return True
    return False


def _follow_opencv(param: LayerParameter, weights: Sequence[np.ndarray]) -> None:
    """Where OpenCV reads the same file otherwise than Caffe does. Mostly, it believes the weights."""
    if param.type == "PriorBox" and not param.prior_box_param.HasField("clip"):
        param.prior_box_param.clip = True
    if param.type in BIASED and param.type != "InnerProduct" and len(weights) == 2:
        getattr(param, BIASED[param.type]).bias_term = True
    if param.type == "Deconvolution" and weights and weights[0].ndim > 3 and weights[0].size:
        groups, spare = divmod(param.convolution_param.num_output, weights[0].shape[1])
        param.convolution_param.group = param.convolution_param.group if spare else groups
    is_shared = bool(weights) and weights[0].size == 1
    if param.type in ("PReLU", "ChannelsPReLU") and weights:
        param.prelu_param.channel_shared = is_shared
    if param.type in ("Normalize", "NormalizeBBox") and weights:
        param.norm_param.channel_shared = is_shared
    if param.type == "Scale" and is_shared:
        param.scale_param.num_axes = 0
    for spec in param.param:  # every layer has weights of its own
        spec.ClearField("name")
    param.ClearField("loss_weight")
