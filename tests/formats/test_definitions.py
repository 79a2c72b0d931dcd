import pytest
from google.protobuf import text_format

import caffe_lite as caffe
from caffe_lite.errors import CaffeError
from caffe_lite.formats import (
    dialects,
    insert_splits,
    read_definition,
    select_layers,
    unsupported_fields,
    write_weights,
)
from caffe_lite.proto import caffe_pb2


def net(text):
    return text_format.Parse(text, caffe_pb2.NetParameter())


def input_layer(tops, shapes=""):
    return f'layer {{ name: "input" type: "Input" top: {tops} {shapes and f"input_param {{ {shapes} }}"} }}'


UPGRADES = {
    "input_dim": (
        'input: ["a", "b"] input_dim: [1, 2, 3, 4, 5, 6, 7, 8] layer { name: "next" }',
        input_layer('["a", "b"]', "shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] }") + 'layer { name: "next" }',
    ),
    "input_shape": (
        'input: "a" input_shape { dim: [1, 2] } layer { }',
        input_layer('"a"', "shape { dim: [1, 2] }") + "layer { }",
    ),
    "input alone": ('name: "n" input: "a" layer { }', 'name: "n"' + input_layer('"a"') + "layer { }"),
    "V1": (
        """layers { name: "fc" type: INNER_PRODUCT bottom: "a" top: "b" param: "w" blobs_lr: [1, 2] weight_decay: 3
                    blob_share_mode: PERMISSIVE include { phase: TEST } inner_product_param { num_output: 4 }
                    blobs { num: 1 data: 2 } }""",
        """layer { name: "fc" type: "InnerProduct" bottom: "a" top: "b" include { phase: TEST }
                   param { name: "w" lr_mult: 1 decay_mult: 3 share_mode: PERMISSIVE } param { lr_mult: 2 }
                   inner_product_param { num_output: 4 } blobs { num: 1 data: 2 } }""",
    ),
    "V1 transform": (
        'layers { type: IMAGE_DATA image_data_param { source: "s" scale: 2 crop_size: 3 } }',
        'layer { type: "ImageData" image_data_param { source: "s" } transform_param { scale: 2 crop_size: 3 } }',
    ),
    "V0": (
        """layers { layer { name: "d" type: "data" source: "s" batchsize: 2 meanfile: "m" } top: "d" }
           layers { layer { name: "p" type: "padding" pad: 2 } bottom: "d" top: "p" }
           layers { layer { name: "c" type: "conv" kernelsize: 3 biasterm: false blobs_lr: 2 weight_filler { std: 2 } }
                    bottom: "p" top: "c" }
           layers { layer { name: "m" type: "pool" pool: AVE kernelsize: 2 num_output: 9 } bottom: "c" top: "m" }""",
        """layer { name: "d" type: "Data" top: "d" data_param { source: "s" batch_size: 2 }
                   transform_param { mean_file: "m" } }
           layer { name: "c" type: "Convolution" bottom: "d" top: "c" param { lr_mult: 2 }
                   convolution_param { kernel_size: 3 pad: 2 bias_term: false weight_filler { std: 2 } } }
           layer { name: "m" type: "Pooling" bottom: "c" top: "m" pooling_param { pool: AVE kernel_size: 2 } }""",
    ),
    "BatchNorm's statistics": (
        'layer { type: "BatchNorm" param { lr_mult: 1 } param { } param { } }',
        'layer { type: "BatchNorm"' + " param { lr_mult: 0 decay_mult: 0 }" * 3 + "}",
    ),
}


@pytest.mark.parametrize("old, new", UPGRADES.values(), ids=UPGRADES)
def test_older_formats_are_upgraded_from_text_binary_and_messages(old, new):
    message = net(old)
    for source in (old.encode(), message.SerializeToString(), message):
        assert read_definition(source) == net(new)
    assert message == net(old)


def test_v1_type_names():
    names = {"SOFTMAX_LOSS": "SoftmaxWithLoss", "SIGMOID_CROSS_ENTROPY_LOSS": "SigmoidCrossEntropyLoss", "TANH": "TanH"}
    upgraded = read_definition("".join(f"layers {{ type: {name} }}" for name in names).encode())
    assert [layer.type for layer in upgraded.layer] == list(names.values())


@pytest.mark.parametrize(
    "text, words",
    [
        ('input: "a" input_dim: [1, 2, 3]', "expected 4 input_dim values.*found 3"),
        ('input: ["a", "b"] input_shape { }', "each of 2 inputs, found 1"),
        ('layers { layer { name: "c" type: "convv" } }', '"c".*did you mean "conv"'),
        ('layers { layer { name: "i" type: "images" new_width: -1 } }', '"i".*new_width.*-1'),
        ('layers { layer { type: "padding" } }', "one bottom and one top"),
        (
            'layers { layer { type: "padding" } bottom: "a" top: "p" } layers { layer { type: "relu" } bottom: "p" }',
            "only a conv or pool",
        ),
    ],
)
def test_old_formats_that_cannot_be_upgraded(text, words):
    with pytest.raises(CaffeError, match=words):
        read_definition(text.encode())


def binary_layer(text, extra):
    layer = net(f"layer {{ {text} }}").layer[0].SerializeToString() + extra
    return b"\xa2\x06" + bytes([len(layer)]) + layer


FORK_BINARIES = {
    "SSD's permute_param": b"\xd2\x0c\x02\x08\x01",
    "SegNet's upsample_param, under embed_param's number": b"\xca\x08\x02\x08\x02",
    "ceil_mode: false, under round_mode's number": b"\xca\x07\x02\x68\x00",
    "an unknown field within a known message": b"\xe2\x06\x02\x10\x00",
}


@pytest.mark.parametrize("field", FORK_BINARIES.values(), ids=FORK_BINARIES)
def test_a_forks_binary_is_not_misread_as_a_definition(field):
    with pytest.raises(CaffeError, match='layer "odd".*Use the prototxt'):
        read_definition(binary_layer('name: "odd" type: "Upsample"', field))


def test_a_saved_model_is_a_definition(tmp_path):
    common = 'name: "n" layer { type: "Permute" permute_param { order: 1 } } layer { type: "Pooling" pooling_param {'
    write_weights(tmp_path / "saved", net(common + "ceil_mode: false round_mode: CEIL } }"), [[], []])
    assert read_definition(tmp_path / "saved") == net(common + "ceil_mode: false } }")


def test_names_in_a_binary_definition_become_text():
    layer = read_definition(binary_layer("", b"\x0a\x04caf\xe9\x22\x01\xe9")).layer[0]
    assert (layer.name, list(layer.top)) == ("café", ["é"])


@pytest.mark.parametrize(
    "rules, kept",
    [
        ("", True),
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("include { phase: TRAIN } include { min_level: 2 max_level: 2 }", True),
        ("include { phase: TEST min_level: 3 }", False),
        ("include { max_level: 1 }", False),
        ('include { stage: ["own", "given"] }', True),
        ('include { stage: ["own", "other"] }', False),
        ('include { not_stage: ["other", "given"] }', False),
        ("exclude { phase: TRAIN }", True),
        ("exclude { phase: TRAIN } exclude { }", False),
    ],
)
def test_rules(rules, kept):
    definition = net(f'name: "n" state {{ phase: TRAIN level: 7 stage: "own" }} layer {{ {rules} }}')
    selected = select_layers(definition, caffe_pb2.TEST, 2, ["given"])
    expected = 'name: "n" state { phase: TEST level: 2 stage: ["own", "given"] }' + f"layer {{ {rules} }}" * kept
    assert selected == net(expected)


def test_include_and_exclude_do_not_mix():
    with pytest.raises(CaffeError, match='"both"'):
        select_layers(net('layer { name: "both" include { } exclude { } }'), caffe_pb2.TEST)


def test_splits_follow_the_last_writer_and_carry_the_loss_weight():
    definition = net("""
        layer { name: "in" top: ["x", "y"] }
        layer { name: "act" bottom: "x" top: "x" loss_weight: 2 }
        layer { name: "sum" bottom: ["y", "x", "y"] top: "z" loss_weight: 1 }""")
    assert insert_splits(definition) == net("""
        layer { name: "in" top: ["x", "y"] }
        layer { name: "y_in_1_split" type: "Split" bottom: "y" top: ["y_in_1_split_0", "y_in_1_split_1"] }
        layer { name: "act" bottom: "x" top: "x" }
        layer { name: "x_act_0_split" type: "Split" bottom: "x" top: ["x_act_0_split_0", "x_act_0_split_1"]
                loss_weight: [2, 0] }
        layer { name: "sum" bottom: ["y_in_1_split_0", "x_act_0_split_1", "y_in_1_split_1"] top: "z"
                loss_weight: 1 }""")


@pytest.mark.parametrize("bottom, advice", [("dat", 'did you mean "data"'), ("late", '"maker" makes it')])
def test_an_unknown_bottom(bottom, advice):
    text = (
        f'layer {{ top: "data" }} layer {{ name: "reader" bottom: "{bottom}" }} layer {{ name: "maker" top: "late" }}'
    )
    with pytest.raises(CaffeError, match=f'"reader".*"{bottom}".*{advice}'):
        insert_splits(net(text))


@pytest.mark.parametrize(
    "settings, refused",
    [
        ("convolution_param { relu: true coeff: 1 }", ["convolution_param.relu", "convolution_param.coeff"]),
        ("convolution_param { relu: false a_max: 127 pad_l: 1 pad_mode: SAME engine: MKLDNN }", []),
        ("pooling_param { kernel_shape { } }", ["pooling_param.kernel_shape"]),
        ("pooling_param { ceil_mode: false avg_include_pad: false torch_pooling: false }", []),
        ("detection_output_param { objectness_score: 0.01 clip: true }", []),
        ("quantization_param { }", ["quantization_param"]),
        ("transform_param { scale: 2 crop_h: 3 use_gpu_transform: true }", ["transform_param.crop_h"]),
        ("loss_param { normalization: PRE_FIXED }", ["loss_param.normalization:"]),
        ('forward_type: FLOAT16 engine: "MKL2017"', []),
    ],
)
def test_fork_fields_are_refused_only_when_they_change_the_result(settings, refused):
    messages = unsupported_fields(net(f"layer {{ {settings} }}").layer[0])
    assert [message.split()[0] for message in messages] == refused


def test_the_refused_messages_exist():
    assert set(dialects._REFUSED) <= set(caffe_pb2.LayerParameter.DESCRIPTOR.fields_by_name)


def test_real_nets_parse_as_protobuf_parses_them(shared):
    paths = [path for path in sorted(shared.glob("nets/**/*.prototxt")) if "template" not in path.name]
    assert paths
    for path in paths[::4]:
        assert read_definition(path) == read_definition(net(path.read_text("utf-8", "replace"))), path


def test_a_binary_round_mode_is_believed_only_from_net_save(tmp_path):
    """FLOOR has the bytes of some forks' `ceil_mode: true`."""
    text = b"""input: "x" input_dim: [1, 1, 3, 3]
        layer { name: "y" type: "Pooling" bottom: "x" top: "y"
                pooling_param { kernel_size: 2 stride: 2 round_mode: FLOOR } }"""
    caffe.Net(text).save(tmp_path / "saved")
    assert caffe.Net(tmp_path / "saved").blobs["y"].shape == (1, 1, 1, 1)
    with pytest.raises(caffe.CaffeError, match="may or may not be round_mode"):
        caffe.Net(read_definition(text).SerializeToString())
