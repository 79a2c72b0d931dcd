"""The format of 2013, where one flat message held every layer's settings, brought to V1."""

from typing import Any

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto import caffe_pb2

_RENAMED_TYPES = {"conv": "CONVOLUTION", "images": "IMAGE_DATA", "innerproduct": "INNER_PRODUCT", "pool": "POOLING"}
V1_TYPE_OF = {name.lower(): name for name, _ in caffe_pb2.V1LayerParameter.LayerType.items()} | _RENAMED_TYPES

# The message that takes each type's settings.
_PARAMS = {
    name: f"{name.lower()}_param"
    for name in (
        *("CONCAT", "CONVOLUTION", "DATA", "DROPOUT", "HDF5_DATA", "IMAGE_DATA"),
        *("INFOGAIN_LOSS", "INNER_PRODUCT", "LRN", "POOLING", "WINDOW_DATA"),
    )
}
_LAYER_FIELDS = {"name", "blobs", "blobs_lr", "weight_decay", "hdf5_output_param"}
_TRANSFORM_FIELDS = {"scale", "meanfile", "cropsize", "mirror"}
_RENAMED_FIELDS = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "det_bg_threshold": "bg_threshold",
    "det_context_pad": "context_pad",
    "det_crop_mode": "crop_mode",
    "det_fg_fraction": "fg_fraction",
    "det_fg_threshold": "fg_threshold",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "shuffle_images": "shuffle",
}


def upgrade_v0_layers(net: caffe_pb2.NetParameter) -> None:
    """Rewrite `net.layers`. A padding layer vanishes into the `pad` of the layers that read it."""
    paddings: dict[str, caffe_pb2.V1LayerParameter] = {}  # by the blob that they were the last to write
    upgraded = []
    for entry in net.layers:
        if entry.layer.type == "padding":
            if len(entry.bottom) != 1 or len(entry.top) != 1:
                raise CaffeError(f'the padding layer "{entry.layer.name}" needs one bottom and one top')
            _absorb_padding(entry, paddings)
            paddings[entry.top[0]] = entry
            continue
        _absorb_padding(entry, paddings)
        for top in entry.top:
            paddings.pop(top, None)
        upgraded.append(_from_v0(entry) if entry.HasField("layer") else entry)
    replacement = caffe_pb2.NetParameter(layers=upgraded)
    net.ClearField("layers")
    net.MergeFrom(replacement)


def _absorb_padding(entry: caffe_pb2.V1LayerParameter, paddings: dict[str, caffe_pb2.V1LayerParameter]) -> None:
    padding = next((paddings[bottom] for bottom in entry.bottom if bottom in paddings), None)
    if padding is None:
        return
    if entry.layer.type not in ("conv", "pool") or len(entry.bottom) != 1:
        raise CaffeError(
            f'layer "{entry.layer.name or entry.name}" reads the padding layer "{padding.layer.name}", '
            "which only a conv or pool layer with one bottom can do"
        )
    entry.layer.pad = padding.layer.pad
    entry.bottom[0] = padding.bottom[0]


def _from_v0(entry: caffe_pb2.V1LayerParameter) -> caffe_pb2.V1LayerParameter:
    old = entry.layer
    if old.type not in V1_TYPE_OF:
        raise CaffeError(f'layer "{old.name}" has the unknown V0 type "{old.type}"{did_you_mean(old.type, V1_TYPE_OF)}')
    layer = caffe_pb2.V1LayerParameter(bottom=entry.bottom, top=entry.top, type=V1_TYPE_OF[old.type])
    param = _PARAMS.get(V1_TYPE_OF[old.type])
    for field, value in old.ListFields():
        name = _RENAMED_FIELDS.get(field.name, field.name)
        if field.name in _LAYER_FIELDS:
            _assign(layer, name, value)
        elif field.name in _TRANSFORM_FIELDS:
            _assign(layer.transform_param, name, value)
        elif param and name in getattr(layer, param).DESCRIPTOR.fields_by_name:
            if name in ("new_height", "new_width") and value < 0:  # signed in V0 alone
                raise CaffeError(f'layer "{old.name}": {name} cannot be negative, found {value}')
            _assign(getattr(layer, param), name, value)
        # Caffe too passes over a setting that the type has no use for.
    return layer


def _assign(message: Any, name: str, value: Any) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if not field.has_presence:
        getattr(message, name).extend([value] if isinstance(value, int) else value)
    elif field.message_type:
        getattr(message, name).CopyFrom(value)
    else:
        setattr(message, name, value)
