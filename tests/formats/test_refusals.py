"""What is said of other projects' files: what the thing is, and what to do."""

import pytest

import caffe_lite as caffe
from caffe_lite.formats import read_definition

INPUT = 'input: "x" input_shape { dim: [1, 2, 4, 4] } '
CONVOLUTION = "convolution_param { num_output: 1 kernel_size: 1 }"


def refusal(text):
    with pytest.raises(caffe.CaffeError) as caught:
        caffe.Net((INPUT + text).encode(), caffe.TEST)
    return str(caught.value)


def layer(kind, settings=""):
    return f'layer {{ name: "y" type: "{kind}" bottom: "x" top: "y" {settings} }}'


REFUSALS = {
    "Ristretto's fixed point": (
        layer("ConvolutionRistretto", CONVOLUTION + "quantization_param { bw_layer_in: 8 fl_layer_in: -1 }"),
        ["Ristretto", "from before"],
    ),
    "Ristretto's minifloats": (
        layer("FcRistretto", "quantization_param { precision: MINIFLOAT mant_bits: 10 exp_bits: 5 }"),
        ["Ristretto", "from before"],
    ),
    "Ristretto's LRN": (layer("LRNRistretto"), ["Ristretto", "from before"]),
    "Intel's int8": (
        layer("Convolution", CONVOLUTION + "quantization_param { bw_params: 8 scale_in: 1.6 scale_params: 90 }"),
        ["Intel Caffe", "delete these blocks"],
    ),
    "Intel's fusion": (
        layer("Convolution", "convolution_param { num_output: 1 kernel_size: 1 relu: true }"),
        ["Intel Caffe", "use the prototxt"],
    ),
    "TensorRT's second top": (layer("DetectionOutput", 'top: "keep_count"'), ["TensorRT", "Delete that line"]),
    "a bounded ReLU": (layer("BReLU"), ["upper bound", '"Clip"']),
    "a bounded ReLU's block": (layer("BReLU", "brelu_param { max: 1 }"), ["upper bound", '"Clip"']),
    "a fork's type": (layer("SmoothL1Loss"), ["Fast R-CNN", "register_layer"]),
    "a fork's type in V1": ("layers { type: SMOOTH_L1_LOSS }", ["SMOOTH_L1_LOSS", "Fast R-CNN"]),
}


@pytest.mark.parametrize("text, words", REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_the_thing_and_a_way_out(text, words):
    message = refusal(text)
    assert all(word in message for word in words), message
    assert "did you mean" not in message


@pytest.mark.parametrize("kind", ["CReLU", "ReLU1", "Convolution1D", "SoftmaxWithLoss2", "InnerProductQ", "LSTMP"])
def test_a_variant_is_not_taken_for_a_slip(kind):
    assert "did you mean" not in refusal(layer(kind))
    assert "did you mean" not in refusal(f"layers {{ type: {kind.upper()} }}")


@pytest.mark.parametrize(
    "kind, meant", [("Relu", "ReLU"), ("Convoluton", "Convolution"), ("Inner_Product", "InnerProduct")]
)
def test_a_slip_gets_a_hint(kind, meant):
    assert f'did you mean "{meant}"?' in refusal(layer(kind))


def test_crf_as_rnns_first_release_is_upgraded():
    settings = "multi_stage_meanfield_param { num_iterations: 10 compatibility_mode: POTTS theta_alpha: 160 }"
    old = f"layers {{ type: MULTI_STAGE_MEANFIELD blobs_lr: 0.5 {settings} }}"
    new = f'layer {{ type: "MultiStageMeanfield" param {{ lr_mult: 0.5 }} {settings} }}'
    assert read_definition(old.encode()) == read_definition(new.encode())
