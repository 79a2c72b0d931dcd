"""Data layers, labels and losses give way to what inference needs."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe
from caffe_lite.formats import insert_splits, write_weights
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.tools.deployment import deploy

SHAPE = 1, 3, 6, 6
INPUT = source("x", SHAPE)
BODY = convolution("x", "conv", 4, 3), layer("ReLU", "conv", "conv", "relu"), convolution("conv", "scores", 5)
PLAIN = INPUT, *BODY
LOSS = layer("SoftmaxWithLoss", "scores label", "loss")
IN_TRAIN, IN_TEST = ({"include": [{"phase": phase}]} for phase in ("TRAIN", "TEST"))


def data(kind="Data", tops="x label", **fields):
    fields = {"transform_param": {"crop_size": 6}, "data_param": {"source": "absent", "batch_size": 64}} | fields
    return layer(kind, (), tops, "data", **fields)


def types(net):
    return [layer.type for layer in net.layers if layer.type != "Split"]


def test_a_train_val_gives_the_softmax_of_the_trained_scores(files, deployed):
    original, x = trained(make_net(*PLAIN)), noise(*SHAPE)
    train, test = data(transform_param={"crop_size": 4}, **IN_TRAIN), data(**IN_TEST)
    dropout, accuracy = layer("Dropout", "scores", "scores", "drop"), layer("Accuracy", "scores label", "top1")
    loss = layer("SoftmaxWithLoss", "scores label", "loss", softmax_param={"axis": 2}, **IN_TRAIN)
    report, net = deployed(files(train, test, *BODY, dropout, accuracy, loss, like=original)[::-1])
    assert (report.inputs, report.outputs) == ({"x": SHAPE}, {"prob": (1, 5, 6, 6)})
    assert (report.added, report.left_out) == (["prob"], ["drop", "top1", "loss"])
    powers = np.exp(original.forward(x=x)["scores"])
    assert_close(net.forward(x=x)["prob"], powers / powers.sum(2, keepdims=True))


@pytest.mark.parametrize(
    "feeder, shape",
    [
        (data("WindowData"), SHAPE),
        (data("SomeForksFeed"), SHAPE),
        (data("ImageData", transform_param={}, image_data_param={"new_height": 4, "new_width": 5}), (1, 3, 4, 5)),
        (data("AnnotatedData", transform_param={"resize_param": [{"height": 7, "width": 8}]}), (1, 3, 7, 8)),
        (data("MemoryData", memory_data_param={"batch_size": 2, "channels": 3, "height": 4, "width": 5}), (2, 3, 4, 5)),
        (data("DummyData", dummy_data_param={"shape": [{"dim": [2, 3, 4, 4]}, {"dim": [2]}]}), (2, 3, 4, 4)),
        (data("Python", python_param={"module": "a_strangers_feed", "layer": "Feed"}), SHAPE),
    ],
    ids=lambda value: getattr(value, "type", ""),
)
def test_any_data_layer_becomes_an_input(files, feeder, shape):
    assert deploy(files(feeder, *BODY, LOSS, like=PLAIN), "out").inputs == {"x": shape}


def test_a_shape_that_the_files_do_not_give_is_asked_for(files):
    model = files(layer("HDF5Data", (), "label x"), *BODY, LOSS, like=PLAIN)
    with pytest.raises(caffe.CaffeError, match='shape of the input "x".*--shape 1x3xHxW'):
        deploy(model, "out")
    with pytest.raises(caffe.CaffeError, match='no input "label"; the net has x'):
        deploy(model, "out", shapes={"label": (1,)})
    assert deploy(model, "out", shapes={None: (2, 3, 5, 5)}).inputs == {"x": (2, 3, 5, 5)}


@pytest.mark.parametrize(
    "tail, added, outputs",
    [
        ([layer("SigmoidCrossEntropyLoss", "scores label", "loss")], ["Sigmoid"], ["prob"]),
        ([layer("EuclideanLoss", "label scores", "loss")], [], ["scores"]),
        ([layer("Python", "scores label", "loss", python_param={"module": "absent", "layer": "A"})], [], ["scores"]),
        ([LOSS, layer("Softmax", "scores", "mine")], ["Softmax"], ["mine"]),
        ([LOSS, layer("CenterLoss", "conv label", "centre")], ["Softmax"], ["prob"]),
        ([layer("Eltwise", "scores label", "gap"), layer("Reduction", "gap", "loss", loss_weight=[1])], [], ["scores"]),
        ([layer("Slice", "label", "a b"), layer("Silence", "b"), layer("HingeLoss", "scores a")], [], ["scores"]),
        ([layer("Silence", "scores label")], [], ["scores"]),
        ([layer("Slice", "conv", "a b"), layer("Silence", "b")], ["Slice", "Silence"], ["a", "scores"]),
    ],
    ids=["sigmoid", "regression", "Python", "own", "centre", "by hand", "sliced labels", "all silent", "one silent"],
)
def test_what_follows_the_scores(files, deployed, tail, added, outputs):
    _, net = deployed(files(data(), *BODY, *tail, like=PLAIN))
    assert (net.inputs, types(net)[4:], net.outputs) == (["x"], added, outputs)


@pytest.mark.parametrize(
    "label, weight, outputs",
    [("label", 0.3, ["prob"]), ("label", 1, ["scores_prob", "side_prob"]), ("age", 0.3, ["scores_prob", "side_prob"])],
)
def test_only_a_lighter_head_for_the_same_labels_is_left_out(files, label, weight, outputs):
    side = convolution("conv", "side", 5)
    scoring = layer("SoftmaxWithLoss", ["side", label], "aux", loss_weight=[weight]), layer("Accuracy", "side label")
    model = files(data(tops="x label age"), *BODY, side, *scoring, LOSS, like=[*PLAIN, side])
    assert list(deploy(model, "out").outputs) == outputs


def test_an_input_that_meets_no_weights_stays_unless_it_is_scored_against(files):
    others = source("offset", (1, 5, 6, 6)), source("label", (1, 5, 6, 6))
    tail = layer("Eltwise", "scores offset", "sum"), layer("EuclideanLoss", "scores label", "loss")
    report = deploy(files(*PLAIN, *others, *tail), "out")
    assert (list(report.inputs), list(report.outputs)) == (["x", "offset"], ["sum"])


def test_a_multibox_loss_becomes_a_detector(files, deployed):
    heads = convolution("x", "offsets", 4, 6, pad=[0]), convolution("x", "classes", 3, 6, pad=[0])
    flat = layer("Flatten", "offsets", "loc"), layer("Flatten", "classes", "conf")
    priors = layer("PriorBox", "offsets x", "priors", prior_box_param={"min_size": [3]})
    settings = {"multibox_loss_param": {"num_classes": 3, "code_type": "CENTER_SIZE"}, **IN_TRAIN}
    body = data("AnnotatedData", **IN_TRAIN), *heads, *flat, priors
    loss = layer("MultiBoxLoss", "loc conf priors label", "loss", **settings)
    _, net = deployed(files(*body, loss, like=[INPUT, *heads]))
    rows = net.forward(x=np.zeros(SHAPE))["detection_out"]
    assert_close(rows[0, 0], [[0, label, 1 / 3, 0.25, 0.25, 0.75, 0.75] for label in (1, 2)])
    refined = layer("MultiBoxLoss", "loc conf priors label conf loc", "loss", **settings)
    with pytest.raises(caffe.CaffeError, match="has 6 bottoms"):
        deploy(files(*body, refined, like=[INPUT, *heads]), "out")


def test_the_stage_is_the_given_one_or_one_that_feeds_the_net(files):
    small, large = (
        data(transform_param={"crop_size": side}, include=[{"phase": "TEST", "stage": [stage]}])
        for side, stage in ((4, "small"), (8, "large"))
    )
    model = files(small, large, *BODY, LOSS, like=PLAIN)
    report = deploy(model, "out")
    assert report.inputs == {"x": (1, 3, 4, 4)} and 'stage "small"' in report.notes[0]
    assert deploy(model, "out", stages=["large"]).inputs == {"x": (1, 3, 8, 8)}


def snapshot(layers, weights):
    """As a solver writes it: TRAIN's layers, with their Splits."""
    definition = insert_splits(NetParameter(layer=layers))
    for each in definition.layer:
        each.phase = caffe.TRAIN
    write_weights("snapshot.caffemodel", definition, [weights.get(each.name, []) for each in definition.layer])
    return "snapshot.caffemodel"


def test_a_snapshot_alone_answers_from_its_stored_statistics(deployed):
    norm = layer("BatchNorm", "conv", "conv", "norm", batch_norm_param={"use_global_stats": False}, **IN_TRAIN)
    layers = data(**IN_TRAIN), convolution("x", "conv", 3), norm, layer("Eltwise", "x conv", "scores")
    weights = {"conv": [np.eye(3).reshape(3, 3, 1, 1)], "norm": [np.full(3, 2), np.full(3, 8), np.full(1, 2)]}
    report, net = deployed(snapshot([*layers, layer("EuclideanLoss", "scores label", "loss")], weights))
    x = noise(*SHAPE)
    assert_close(net.forward(x=x)["scores"], x + (x - 1) / 2)
    assert "split" not in Path(report.prototxt).read_text()


@pytest.mark.parametrize("fields", [{"batch_norm_param": {"use_global_stats": False}}, {"phase": "TRAIN"}])
def test_a_deploy_prototxt_keeps_the_statistics_that_it_asks_for(files, deployed, fields):
    norm = layer("BatchNorm", "scores", "y", **fields)
    report, net = deployed(files(*PLAIN, norm), fold=True)
    assert not report.folded
    assert_close(net.forward(x=noise(*SHAPE))["y"].std((0, 2, 3)), np.ones(5), 1e-2)


def test_a_forks_settings_matter_only_in_the_layers_that_stay():
    def with_forks_field(original):
        return type(original).FromString(original.SerializeToString() + b"\xd2\x0c\x02\x08\x01")  # number 202

    weights = {"conv": [noise(4, 3, 3, 3)], "scores": [noise(5, 4, 1, 1)]}
    assert deploy(snapshot([with_forks_field(data()), *BODY, with_forks_field(LOSS)], weights), "out").added == ["prob"]
    with pytest.raises(caffe.CaffeError, match='"scores" .* a fork\'s settings.* give the prototxt'):
        deploy(snapshot([data(), *BODY[:2], with_forks_field(BODY[2]), LOSS], weights), "out")


def test_and_so_do_unknown_fields_of_a_prototxt(files):
    model = files(data(), *BODY, LOSS, like=PLAIN)
    text = Path(model[0]).read_text()
    Path(model[0]).write_text(text.replace("crop_size: 6", "crop_size: 6 wobble: 2"))
    assert deploy(model, "out").added == ["prob"]
    Path(model[0]).write_text(text.replace("num_output: 5", "num_output: 5 wobble: 2"))
    with pytest.raises(caffe.CaffeError, match='"scores" .* unknown field "convolution_param.wobble"'):
        deploy(model, "out")


@pytest.mark.parametrize("case", ["v0", "v0_padding_layer", "v1", "v1_shared_params"])
def test_old_formats_keep_their_recorded_answers(deployed, case):
    with np.load(Path(__file__).parents[1] / "conformance" / "legacy" / f"{case}.npz") as archive:
        for kind in "prototxt", "caffemodel":
            Path(f"old.{kind}").write_bytes(archive[kind].tobytes())
        _, net = deployed(["old.prototxt", "old.caffemodel"])
        results = net.forward(**{name: archive[f"in/{name}"] for name in net.inputs})
        assert results
        for name, values in results.items():
            assert_close(values, archive[f"out/{name}"])


def test_until_ends_before_a_layer_that_works_in_place(files, deployed):
    original, x = trained(make_net(*PLAIN)), noise(*SHAPE)
    report, net = deployed(files(data(), *BODY, LOSS, like=original), until="conv")
    assert report.left_out == ["relu", "scores", "loss"]
    assert_close(net.forward(x=x)["conv"], original.forward(x=x, end="conv")["conv"])


@pytest.mark.parametrize("name, words", [("scors", 'mean "scores"'), ("loss", "serves training"), ("data", "feeds")])
def test_until_needs_a_layer_that_computes(files, name, words):
    with pytest.raises(caffe.CaffeError, match=words):
        deploy(files(data(), *BODY, LOSS, like=PLAIN), "out", until=name)


def test_a_python_layer_that_stays_is_not_imported_unasked(files, tmp_path, monkeypatch):
    Path("a_strangers_layer.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    last = layer("Python", "scores", "y", python_param={"module": "a_strangers_layer", "layer": "A"})
    with pytest.raises(caffe.CaffeError, match="Python layers are not allowed"):
        deploy(files(*PLAIN, last, like=PLAIN), "out")
    assert "a_strangers_layer" not in sys.modules


def test_no_layer_that_stays_may_lack_its_weights(files):
    with pytest.raises(caffe.CaffeError, match='no weights for "scores"'), pytest.warns(caffe.CaffeWarning):
        deploy(files(*PLAIN, like=PLAIN[:2]), "out")
