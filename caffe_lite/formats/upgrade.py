"""Older definitions brought to the current format, as Caffe does when it loads them."""

from caffe_lite.errors import CaffeError
from caffe_lite.formats.upgrade_v0 import upgrade_v0_layers
from caffe_lite.proto import caffe_pb2

# The V1 types whose current name is not simply their words capitalised.
_V1_TYPES = {
    "NONE": "",
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BN": "BN",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LOCALCONNECT": "LocalConnect",
    "LRN": "LRN",
    "MVN": "MVN",
    "RELU": "ReLU",
    "RELU6": "ReLU6",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
}
# V1 has a list for each of these, where the current format has a ParamSpec for each blob.
_PARAM_SPEC_FIELDS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}
_DATA_PARAMS = {"Data": "data_param", "ImageData": "image_data_param", "WindowData": "window_data_param"}
_TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")


def upgrade(net: caffe_pb2.NetParameter) -> None:
    if net.layers and net.layer:
        raise CaffeError('the net has both "layer" and the older "layers"; write them all in one format')
    if any(old.HasField("layer") for old in net.layers):
        upgrade_v0_layers(net)
    net.layer.extend(_from_v1(old) for old in net.layers)
    if not net.input_shape and not net.input_dim:  # as in Caffe, a bare name leaves its blob to an Input layer
        made = {top for layer in net.layer if not layer.bottom for top in layer.top}
        net.input[:] = [name for name in net.input if name not in made]
    if net.input:
        net.layer.insert(0, _input_layer(net))
    for name in ("layers", "input", "input_shape", "input_dim"):
        net.ClearField(name)
    for layer in net.layer:
        if len(layer.param) == 3 and layer.type == "BatchNorm":  # its statistics are never learnt
            for spec in layer.param:
                spec.lr_mult = spec.decay_mult = 0


def current_type(v1_type: str) -> str:
    return _V1_TYPES.get(v1_type, v1_type.title().replace("_", ""))


def _from_v1(old: caffe_pb2.V1LayerParameter) -> caffe_pb2.LayerParameter:
    fields = {field.name: value for field, value in old.ListFields()}
    old_type = old.LayerType.Name(fields.pop("type", old.NONE))
    lists = {new_name: fields.pop(old_name, ()) for old_name, new_name in _PARAM_SPEC_FIELDS.items()}
    layer = caffe_pb2.LayerParameter(type=current_type(old_type), **fields)
    for name, values in lists.items():
        for index, value in enumerate(values):
            setattr(layer.param[index] if index < len(layer.param) else layer.param.add(), name, value)
    if layer.type == "Crop":  # only early FCN's fork has it in this format
        layer.crop_param.from_geometry = True
    if layer.type in _DATA_PARAMS:
        data_param = getattr(layer, _DATA_PARAMS[layer.type])
        for name in filter(data_param.HasField, _TRANSFORM_FIELDS):
            setattr(layer.transform_param, name, getattr(data_param, name))
            data_param.ClearField(name)
    return layer


def _input_layer(net: caffe_pb2.NetParameter) -> caffe_pb2.LayerParameter:
    """Shapes beyond the last input's are ignored, as in Caffe."""
    layer = caffe_pb2.LayerParameter(name="input", type="Input", top=net.input)
    count = len(net.input)
    if net.input_shape:
        if len(net.input_shape) < count:
            raise CaffeError(f"expected an input_shape for each of {count} inputs, found {len(net.input_shape)}")
        layer.input_param.shape.extend(net.input_shape[:count])
    elif net.input_dim:
        if len(net.input_dim) < 4 * count:
            raise CaffeError(
                f"expected {4 * count} input_dim values, four for each input, found {len(net.input_dim)}; "
                "input_shape takes any number of axes"
            )
        is_video = any(other.type in ("Convolution3D", "Pooling3D") for other in net.layer)
        axes = 5 if is_video and len(net.input_dim) == 5 * count else 4  # C3D 1.0 has five
        for first in range(0, axes * count, axes):
            layer.input_param.shape.add(dim=net.input_dim[first : first + axes])
    return layer
