"""Mutates the settings, shapes and values of small nets of every layer type. Only a CaffeError may come out.

CAFFE_LITE_LAYER_FUZZ_ROUNDS=200 makes a long run, and CAFFE_LITE_LAYER_FUZZ_SEED another one.
"""

import functools
import os
import random
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor as Field
from layer_cases import CASES
from support import layer, make_net, source

import caffe_lite as caffe
from caffe_lite import formats
from caffe_lite.core import registry
from caffe_lite.proto.caffe_pb2 import NetParameter

pytestmark = [
    pytest.mark.filterwarnings("ignore::caffe_lite.errors.CaffeWarning"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # NumPy's remarks on the NaNs that are fed
]

ROUNDS, SEED = (
    int(os.environ.get("CAFFE_LITE_LAYER_FUZZ_ROUNDS", "6")),
    os.environ.get("CAFFE_LITE_LAYER_FUZZ_SEED", ""),
)
SMALL = [0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 16, -1, -1, -2, -5]
INTEGERS = [*SMALL, 1000, 2**16, 2**24 + 1, 2**31 - 1, -(2**31), 2**32 - 1, 2**62]
FLOATS = [0, 1, -1, 0.5, 2, 3.7, 1e-30, 1e6, 2.0**31, -(2.0**31), 2.0**63, 3e38, -3e38, np.inf, -np.inf, np.nan]
STRINGS = ["", "x", "NHWC", "constant", "gaussian", "bilinear", "xavier", "positive_unitball", "scales: [0, 1e39]"]
MAP = 2, 8, 4, 6
YOLO = {"num_classes": 3, "num_box": 1, "biases": [2, 3]}

# For the types that no recorded case has: the bottoms' shapes, the number of tops and the settings.
UNRECORDED = {
    "BoxGroupOutput": (
        [(2, 2, 4, 6), (2, 4, 4, 6)],
        2,
        {"box_group_output_param": {"box_group_param": [{"field_h": [20, 30], "field_w": [20, 20], "stride": 8}]}},
    ),
    "BoxOutput": ([MAP], 2, {"box_output_param": {"field_h": [20], "field_w": [20], "downsample_rate": [8]}}),
    "ContinuationIndicator": ([], 1, {"continuation_indicator_param": {"time_step": 3, "batch_size": 2}}),
    "CropCenter": ([MAP], 1, {"crop_center_param": {"crop_size": [0, 0, 1, 1]}}),
    "DepthToSpace": ([MAP], 1, {"depth_to_space_param": {"block_size": 2}}),
    "DummyData": ([], 1, {"dummy_data_param": {"shape": [{"dim": MAP}], "data_filler": [{"type": "gaussian"}]}}),
    "LSTMUnit": ([(1, 2, 3), (1, 2, 12), (1, 2)], 2, {}),
    "Lstm": ([(3, 2, 4)], 1, {"lstm_param": {"num_output": 3}}),
    "MemoryData": ([], 2, {"memory_data_param": {"batch_size": 1, "channels": 2, "height": 3, "width": 3}}),
    "MultiStageMeanfield": ([MAP, MAP, (2, 3, 4, 6)], 1, {"multi_stage_meanfield_param": {"num_iterations": 2}}),
    "NormalizeBBox": ([MAP], 1, {}),
    "Parameter": ([], 1, {"parameter_param": {"shape": {"dim": [2, 3]}}}),
    "PriorBoxClustered": ([MAP, MAP], 1, {"prior_box_param": {"width": [2], "height": [3]}}),
    "Reverse": ([MAP], 1, {}),
    "ScaleRoute": ([(2, 5), MAP], 2, {"scale_route_param": {"low_scale": 1}}),
    "Transpose": ([MAP], 1, {"transpose_param": {"dim": [3, 2, 0, 1]}}),
    "YoloDetectionOutput": ([MAP], 1, {"yolo_detection_output_param": YOLO}),
    "Yolov3DetectionOutput": (
        [MAP],
        1,
        {"yolov3_detection_output_param": {**YOLO, "mask": [0], "mask_group_num": 1, "anchors_scale": [8]}},
    ),
}
# They read or write files, which the tests of the data layers damage.
WITH_FILES = {"Data", "DenseImageData", "FLOWriter", "HDF5Data", "HDF5Output", "ImageData", "WindowData"}
TYPES = [name for name in caffe.layer_type_list() if name not in WITH_FILES]


@functools.cache
def originals():
    """By layer type: definitions that have one, and values for their inputs."""
    found = {}
    for path in sorted(Path(__file__).with_name("conformance").glob("*/*.npz")):
        if path.parent.name in ("layers", "forks", "extensions"):
            with np.load(path) as archive:
                definition = formats.read_definition(archive["prototxt"].tobytes())
                inputs = {key.removeprefix("in/"): archive[key] for key in archive if key.startswith("in/")}
            for kind in {param.type for param in definition.layer}:
                found.setdefault(kind, []).append((definition, inputs))
    for kind, (shapes, tops, fields) in UNRECORDED.items():
        inputs = {f"x{index}": np.ones(shape) for index, shape in enumerate(shapes)}
        subject = layer(kind, inputs, [f"y{index}" for index in range(tops)], **fields)
        definition = NetParameter(layer=[*map(source, inputs, shapes), subject])
        found.setdefault(kind, []).append((definition, inputs))
    for name, case in CASES.items():
        found.setdefault(name.split()[0], []).append((NetParameter(layer=case.layers(name)), case.fed))
    return found


def any_value(field, dice):
    if field.enum_type:
        return dice.choice(field.enum_type.values).number
    pools = {Field.CPPTYPE_BOOL: [False, True], Field.CPPTYPE_STRING: STRINGS, Field.CPPTYPE_FLOAT: FLOATS}
    return dice.choice(pools.get(field.cpp_type, INTEGERS))


def mutate_field(message, dice):
    fields = [field for field, _ in message.ListFields() if dice.random() < 0.5] or message.DESCRIPTOR.fields
    field = dice.choice(fields)
    value = getattr(message, field.name)
    if dice.random() < 0.1:
        message.ClearField(field.name)
    elif field.has_presence and field.message_type:
        mutate_field(value, dice)
    elif field.message_type:
        mutate_field(dice.choice(value) if value else value.add(), dice)
    else:
        new = any_value(field, dice)
        try:
            if field.has_presence:
                setattr(message, field.name, new)
            else:
                start = dice.randrange(len(value) + 1)
                value[start : start + 1] = [new] * dice.choice([0, 1, 1, 1, 2])
        except ValueError:  # out of the field's range
            mutate_field(message, dice)


def mutate_layer(param, dice):
    messages = getattr(registry.creators[param.type], "parameters", ())
    names = dice.choice([param.bottom, param.top])
    if messages and dice.random() < 0.85:
        mutate_field(getattr(param, dice.choice(messages)), dice)
    elif names and dice.random() < 0.3:
        del names[-1]
    else:
        start = dice.randrange(len(names) + 1)
        names[start : start + 1] = [dice.choice([*param.bottom, "extra"])]


def other_shape(shape, dice):
    start = dice.randrange(len(shape) + 1)
    return (*shape[:start], *[abs(dice.choice(SMALL))] * dice.choice([0, 1, 1, 1, 2]), *shape[start + 1 :])


def mutate_shapes(definition, dice):
    """Mostly all the inputs of one shape together, so that they still fit each other."""
    shapes = [shape.dim for param in definition.layer for shape in param.input_param.shape]
    if shapes:
        chosen = dice.choice(shapes)
        old, new = list(chosen), other_shape(chosen, dice)
        for sizes in [sizes for sizes in shapes if sizes == old] if dice.random() < 0.7 else [chosen]:
            sizes[:] = new


def run(definition, inputs, dice):
    net = caffe.Net(definition, dice.choice([caffe.TEST, caffe.TEST, caffe.TRAIN]))
    for reshapes in False, True:
        for name in net.inputs:
            if reshapes and dice.random() < 0.5:
                net.blobs[name].reshape(other_shape(net.blobs[name].shape, dice))
            values = net.blobs[name].data
            values[...] = np.resize(inputs.get(name, 1), values.shape)
            for _ in range(dice.choice([0, 0, 1, 9]) if values.size else 0):
                values.flat[dice.randrange(values.size)] = dice.choice(FLOATS)
        net.forward()
        assert all(item.data.shape == item.shape for item in net.blobs.values())


def test_a_host_layer_cannot_change_a_shape_in_place():
    yolo = layer("YoloDetectionOutput", "x", "x", "yolo", yolo_detection_output_param=YOLO)
    with pytest.raises(caffe.CaffeError, match="in place"):
        make_net(source("x", MAP), yolo)


def test_a_stride_that_would_wrap_on_the_device_runs_on_the_cpu(device):
    caffe.set_mode_gpu()
    caffe.acl.set_strict(False)
    net = make_net(source("x", MAP), layer("Pooling", "x", "y", pooling_param={"kernel_size": 1, "stride": 2**31 - 1}))
    assert net.forward(x=np.ones(MAP))["y"][0, 0, 0, 0] == 1
    assert "32-bit" in net.placement()["y"].reason


def test_an_input_that_never_got_a_shape_reads_as_zero():
    assert make_net(layer("Input", (), "x"), layer("Sigmoid", "x", "y")).forward()["y"] == 0.5


@pytest.mark.parametrize("kind", TYPES)
def test_only_caffe_errors_come_out(backend, monkeypatch, kind):
    monkeypatch.setattr("caffe_lite.support.shapes.MAX_BLOB_COUNT", 1 << 20)  # so that what is legal stays small
    for number in range(ROUNDS):
        dice, definition = random.Random(f"{SEED}{kind}{number}"), NetParameter()
        original, inputs = dice.choice(originals()[kind])
        definition.CopyFrom(original)
        subject = dice.choice([param for param in definition.layer if param.type == kind])
        for _ in range(dice.choice([0, 1, 1, 2, 3])):
            mutate_layer(subject, dice) if dice.random() < 0.7 else mutate_shapes(definition, dice)
        try:
            run(definition, inputs, dice)
        except caffe.errors.DeviceError as error:  # outside strict mode, the layer would move to the CPU
            assert "32-bit" in str(error), f"round {number}: {error}"
        except caffe.CaffeError:
            pass
        except Exception as error:
            raise AssertionError(
                f"round {number}: {text_format.MessageToString(definition, as_one_line=True)}"
            ) from error
