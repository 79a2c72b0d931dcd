"""The smaller parts of pycaffe, and copies of nets."""

import copy
import importlib
import pickle

import numpy as np
import pytest
from support import assert_close, layer, make_net, small_net, source

import caffe_lite as caffe
from caffe_lite import demo

TRAINING = "AdaDeltaSolver AdaGradSolver AdamSolver NCCL NesterovSolver RMSPropSolver SGDSolver get_solver"
COMMON = f"""{TRAINING} Layer Net Timer has_nccl init_log layer_type_list log set_device set_mode_cpu set_mode_gpu
    set_multiprocess set_random_seed set_solver_count set_solver_rank solver_count solver_rank __version__"""
NAMES = {  # of BVLC Caffe 1.0
    "caffe_lite": f"""{COMMON} Classifier Detector NetSpec TEST TRAIN _caffe classifier detector io layers net_spec
        params proto pycaffe to_proto""",
    "caffe_lite._caffe": f"""{COMMON} Blob BlobVec BoolVec DtypeVec IntVec LayerParameter LayerVec NetVec RawBlobVec
        Solver SolverParameter StringVec""",
    "caffe_lite.pycaffe": "Net SGDSolver Timer",
}
NET_NAMES = """_backward _batch _blob_loss_weights _blob_names _blobs _bottom_ids _forward _inputs _layer_names _outputs
    _set_input_arrays _top_ids after_backward after_forward backward before_backward before_forward blob_loss_weights
    blobs bottom_names clear_param_diffs copy_from forward forward_all forward_backward_all inputs layer_dict layers
    load_hdf5 outputs params reshape save save_hdf5 set_input_arrays share_with top_names"""


@pytest.fixture
def net():
    dense = layer("InnerProduct", "x", "fc", inner_product_param={"num_output": 2, "bias_term": False})
    return make_net(source("x", (1, 2)), dense, layer("ReLU", "fc", "fc", "relu"), weights={"fc": [[[1, 2], [-3, 0]]]})


def test_every_name_of_pycaffe_exists(net):
    for module, names in NAMES.items():
        assert [name for name in names.split() if not hasattr(importlib.import_module(module), name)] == []
    assert [name for name in NET_NAMES.split() if not hasattr(net, name)] == []


@pytest.mark.parametrize("name", TRAINING.split())
def test_solvers_are_out_of_scope(name):
    with pytest.raises(caffe.CaffeError, match=f"{name}.*out of scope"):
        getattr(caffe, name)("solver.prototxt")


def test_log_prints_until_it_is_silenced(capsys):
    caffe.init_log(2)
    caffe.log("hidden")
    caffe.init_log()
    caffe.log("shown")
    assert capsys.readouterr().err == "shown\n"


def test_the_timer_counts_milliseconds(monkeypatch):
    monkeypatch.setattr("caffe_lite.compat.diagnostics.time.perf_counter", iter([1, 1.25]).__next__)
    timer = caffe.Timer()
    timer.start()
    readings = timer.ms, timer.ms
    monkeypatch.undo()
    assert readings == (250, 250)


def test_callbacks_see_each_layers_own_result(net, backend):
    seen = []
    net.before_forward(seen.append)
    net.after_forward(lambda position: position and seen.append(net.blobs["fc"].data.tolist()))
    net.forward(x=[[1, 1]])
    assert seen == [0, 1, [[3, -3]], 2, [[3, 0]]]


def test_a_built_in_layer_reshapes_by_hand(net):
    bottom, top = [caffe.Blob(5, 2)], [caffe.Blob()]
    net.layer_dict["fc"].setup(bottom, top)
    net.layer_dict["fc"].reshape(bottom, top)
    assert top[0].shape == (5, 2)
    assert_close(net.forward(x=[[1, 1]])["fc"], [[3, 0]])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_whole_and_independent(net, duplicate, backend):
    net.blobs["x"].reshape(2, 2)
    net.forward(x=np.array([[1, 1], [-1, 0]]))
    held = net.params["fc"][0].data
    held[0, 0] = 5
    net.layer_dict["relu"].force_bypass_acl_path = True
    net.scores = net.blobs["fc"]
    other = duplicate(net)
    held[...] = 0
    assert_close(other.forward()["fc"], [[7, 0], [0, 3]])
    assert other.scores is other.blobs["fc"]
    assert [layer.force_bypass_acl_path for layer in other.layers] == [False, False, True]
    assert not net.forward()["fc"].any()


def test_copied_parameters_are_a_snapshot(net):
    saved = copy.deepcopy(net.params)
    net.params["fc"][0].data[...] = 0
    assert saved["fc"][0].data.tolist() == [[1, 2], [-3, 0]]


def test_a_classifier_pickles_with_its_transformer(rng):
    classifier = caffe.Classifier(demo.PROTOTXT, demo.CAFFEMODEL, input_scale=0.5)
    other, images = pickle.loads(pickle.dumps(classifier)), rng.random((2, 12, 12, 1))
    assert type(other) is caffe.Classifier
    assert_close(other.predict(images), classifier.predict(images))


def test_a_nets_dictionaries_have_python_2s_methods():
    net = small_net()
    for mapping in net.blobs, net.params, net.layer_dict, net.top_names, net.bottom_names, net.blob_loss_weights:
        assert list(mapping.iteritems()) == list(zip(mapping.iterkeys(), mapping.itervalues())) == list(mapping.items())
        assert mapping.has_key("conv")
        assert not mapping.has_key("absent")


def test_a_star_import_brings_proto():
    names = {}
    exec("from caffe_lite import *", names)
    assert names["TEST"] == names["proto"].caffe_pb2.TEST


def test_learning_rates_in_a_drawing():
    convolution = layer("Convolution", "x", "y", param=[{"lr_mult": 2}])
    assert "lr mult: 2.0, 1.0" in caffe.draw.get_layer_label(convolution, "LR", display_lrm=True)
    assert "lr mult" not in caffe.draw.get_layer_label(convolution, "LR")
