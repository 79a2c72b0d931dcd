import copy
import pickle

import numpy as np
import pytest
from google.protobuf import text_format

from caffe_lite.net_spec import NetSpec, param_name_dict, to_proto
from caffe_lite.net_spec import layers as L
from caffe_lite.net_spec import params as P
from caffe_lite.proto import caffe_pb2


def wiring(net):
    return [(layer.name, list(layer.bottom), list(layer.top)) for layer in net.layer]


SETTINGS = {
    "own message": (L.Pooling(pool=P.Pooling.AVE, stride=2), "pooling_param { pool: AVE stride: 2 }"),
    "enum by name": (L.Eltwise(operation="MAX"), "eltwise_param { operation: MAX }"),
    "one for many": (L.Convolution(kernel_size=3), "convolution_param { kernel_size: 3 }"),
    "numpy": (
        L.Convolution(pad=np.array([1, 2]), bias_term=np.False_),
        "convolution_param { pad: [1, 2] bias_term: 0 }",
    ),
    "tuple": (L.Input(shape={"dim": (1, 2)}), "input_param { shape { dim: [1, 2] } }"),
    "message": (L.Reshape(shape=caffe_pb2.BlobShape(dim=[0])), "reshape_param { shape { dim: 0 } }"),
    "integer for a flag": (L.Scale(bias_term=1), "scale_param { bias_term: true }"),
    "empty list": (L.ReLU(param=[]), ""),
    "layer fields": (L.TanH(loss_weight=2, param=[{}, {"lr_mult": 0}]), "loss_weight: 2 param {} param { lr_mult: 0 }"),
    "repeated string": (L.ReLU(include={"stage": "val"}), 'include { stage: "val" }'),
    "python": (L.Python(module="m", param_str="s"), 'python_param { module: "m" param_str: "s" }'),
    "borrowed message": (L.Deconvolution(num_output=2), "convolution_param { num_output: 2 }"),
    "shared message type": (L.ReLU(negative_slope=0.5), "relu_param { negative_slope: 0.5 }"),
    "field named for the type": (L.ReLU6(negative_slope=0.5), "relu6_param { negative_slope: 0.5 }"),
    "fork": (L.Normalize(across_spatial=False), "norm_param { across_spatial: false }"),
    "nested param": (L.DetectionOutput(nms_param={"top_k": 4}), "detection_output_param { nms_param { top_k: 4 } }"),
    "unknown type": (L.Mine(loss_weight=1), "loss_weight: 1"),
}


@pytest.mark.parametrize("top, text", SETTINGS.values(), ids=SETTINGS)
def test_settings_land_in_the_right_field(top, text):
    kind = top.fn.type_name
    want = caffe_pb2.LayerParameter(name=f"{kind}1", type=kind, top=[f"{kind}1"])
    assert top.to_proto().layer[0] == text_format.Merge(text, want)


def test_names_and_order():
    n = NetSpec()
    n.left, n["right"] = L.Slice(L.Input(), ntop=2)
    n.ReLU1 = L.ReLU(L.ReLU(n.left), in_place=True)
    n.sum = L.Eltwise(L.TanH(n.ReLU1), L.TanH(n.left), name="renamed")
    n.quiet = L.Silence(n.right, ntop=0)
    assert wiring(n.to_proto()) == [
        ("Input1", [], ["Input1"]),
        ("left", ["Input1"], ["left", "right"]),
        ("ReLU2", ["left"], ["ReLU2"]),
        ("ReLU1", ["ReLU2"], ["ReLU2"]),
        ("TanH1", ["ReLU2"], ["TanH1"]),
        ("TanH2", ["left"], ["TanH2"]),
        ("renamed", ["TanH1", "TanH2"], ["sum"]),
        ("quiet", ["right"], []),
    ]
    assert wiring(to_proto(n.quiet))[-1] == ("Silence1", ["Slice2"], [])


def test_a_very_deep_residual_net():
    x = L.Input()
    for _ in range(5000):
        x = L.Eltwise(x, L.ReLU(x))
    assert wiring(x.to_proto())[-1] == ("Eltwise5000", ["Eltwise4999", "ReLU5000"], ["Eltwise5000"])


def test_a_net_spec_is_a_container_that_copies():
    n = NetSpec()
    n.data = L.Input()
    n.pool = L.Pooling(n.data)
    n.spare = L.ReLU(n.pool)
    del n["spare"]
    n.update("pool", {"stride": 3})
    assert n.keys() == list(n) == ["data", "pool"] and n.vals() == [n.data, n.pool]
    assert "pool" in n and not hasattr(n, "spare")
    assert n.to_proto().layer[1].pooling_param.stride == 3
    assert copy.deepcopy(n).to_proto() == pickle.loads(pickle.dumps(n)).to_proto() == n.to_proto()
    n.update = gate = L.Sigmoid(n.pool)
    assert n.update is gate


def test_param_name_dict():
    names = param_name_dict()
    assert [names[kind] for kind in ("InnerProduct", "ReLU", "Normalize")] == ["inner_product", "relu", "norm"]


def unpacked_by_mistake():
    n = NetSpec()
    n.both = L.Slice(ntop=2)
    n.to_proto()


MISTAKES = {
    "setting": (L.Pooling(kernel_sise=1).to_proto, AttributeError, 'did you mean "kernel_size"'),
    "nested setting": (L.Scale(filler={"valu": 1}).to_proto, AttributeError, 'FillerParameter has no field "valu"'),
    "value": (L.Pooling(stride="two").to_proto, TypeError, "PoolingParameter.stride"),
    "list for a message": (L.Reshape(shape=[1, 2]).to_proto, TypeError, "shape takes a dict"),
    "bottom": (lambda: L.ReLU("data"), TypeError, "ReLU input 0 is not a Top"),
    "several tops, one name": (unpacked_by_mistake, TypeError, "a name for each"),
    "top": (lambda: NetSpec().absent, KeyError, "absent"),
    "constant": (lambda: P.Pooling.MEDIAN, AttributeError, "MEDIAN"),
}


@pytest.mark.parametrize("call, error, message", MISTAKES.values(), ids=MISTAKES)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
