"""The losses and Accuracy, which run on the host in every mode."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

from caffe_lite import CaffeError, io

LABELLED = ["SoftmaxWithLoss", "HingeLoss", "MultinomialLogisticLoss", "Accuracy"]
LABELS = np.array([[0, 2, 255, 1], [255, 255, 2, 2]])


def softmax(x, axis=1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize(
    "param, divisor",
    [
        ({}, 5),
        ({"normalization": "FULL"}, 8),
        ({"normalization": "BATCH_SIZE"}, 2),
        ({"normalization": "NONE", "normalize": True}, 1),
        ({"normalize": False}, 2),
    ],
)
def test_softmax_with_loss(backend, rng, param, divisor):
    x = rng.standard_normal((2, 3, 4))
    total = sum(-np.log(softmax(x)[n, label, i]) for (n, i), label in np.ndenumerate(LABELS) if label != 255)
    loss, p = run_layer("SoftmaxWithLoss", x, LABELS, on="cpu", tops=2, loss_param={"ignore_label": 255, **param})
    assert_close(loss, total / divisor)
    assert_close(p, softmax(x))


def test_softmax_with_loss_is_finite_for_a_hopeless_score_and_zero_without_labels():
    x, labels = np.array([[1e4, -1e4]]), np.ones(1)
    assert_close(run_layer("SoftmaxWithLoss", x, labels, on="cpu"), 87.336545)
    assert run_layer("SoftmaxWithLoss", x, labels, on="cpu", loss_param={"ignore_label": 1}) == 0


@pytest.mark.parametrize("param, divisor", [({}, 2), ({"normalize": True}, 5), ({"normalization": "FULL"}, 8)])
def test_sigmoid_cross_entropy(rng, param, divisor):
    x, targets = rng.standard_normal((2, 4)), np.where(LABELS == 255, -1, LABELS / 2)
    p = 1 / (1 + np.exp(-x))
    terms = -targets * np.log(p) - (1 - targets) * np.log(1 - p)
    loss = run_layer("SigmoidCrossEntropyLoss", x, targets, on="cpu", loss_param={"ignore_label": -1, **param})
    assert_close(loss, terms[targets >= 0].sum() / divisor)


SCORES, PAIRS = [[2, 0.5, -3], [0, 1, -0.5]], [[[0, 0], [1, 1], [0, 0]], [[3, 4], [1, 2.5], [0, 9]], [1, 0, 0]]


@pytest.mark.parametrize(
    "kind, inputs, fields, want",
    [
        ("EuclideanLoss", [[[1, 2], [3, 4]], [[[1], [0]], [[0], [4]]]], {}, 13 / 4),
        ("HingeLoss", [SCORES, [0, 2]], {}, (1.5 + 1 + 2 + 1.5) / 2),
        ("HingeLoss", [SCORES, [0, 2]], {"hinge_loss_param": {"norm": "L2"}}, (2.25 + 1 + 4 + 2.25) / 2),
        ("MultinomialLogisticLoss", [[[0.25, 0.75], [1, 0]], [0, 1]], {}, -np.log(0.25 * 1e-20) / 2),
        ("ContrastiveLoss", PAIRS, {"contrastive_loss_param": {"margin": 4}}, (25 + 6.25) / 6),
        ("ContrastiveLoss", PAIRS, {"contrastive_loss_param": {"margin": 4, "legacy_version": True}}, (25 + 1.75) / 6),
        ("SigmoidCrossEntropyLoss", [[[1000, -1000]], [[0, 0]]], {}, 1000),
    ],
)
def test_a_loss_of_literal_values(kind, inputs, fields, want):
    assert_close(run_layer(kind, *map(np.array, inputs), on="cpu", **fields), want)


def test_infogain_takes_its_matrix_from_a_bottom_or_a_file(rng, tmp_path):
    x, gains, path = rng.standard_normal((2, 3, 4)), rng.random((1, 1, 3, 3)), tmp_path / "gains.binaryproto"
    path.write_bytes(io.array_to_blobproto(gains).SerializeToString())
    terms = [-gains[0, 0, label] @ np.log(softmax(x)[n, :, i]) for (n, i), label in np.ndenumerate(LABELS) if label < 3]
    fields = {"on": "cpu", "loss_param": {"ignore_label": 255}}
    assert_close(run_layer("InfogainLoss", x, LABELS, gains, **fields), np.mean(terms))
    from_file = {"source": str(path), "axis": -1}
    assert_close(
        run_layer("InfogainLoss", x.swapaxes(1, 2), LABELS, infogain_loss_param=from_file, **fields), np.mean(terms)
    )


@pytest.mark.parametrize(
    "param, overall, by_class",
    [({}, 2 / 5, [0, 1, 1 / 2]), ({"top_k": 2}, 3 / 5, [1 / 2, 1, 1 / 2]), ({"ignore_label": 0}, 2 / 3, [0, 1, 1 / 2])],
)
def test_accuracy(param, overall, by_class):
    scores = np.array([[1, 2, 0], [0, 5, 1], [7, 7, 7], [7, 7, 7], [0, 0, np.nan]])
    got = run_layer("Accuracy", scores, np.array([0, 1, 2, 0, 2]), on="cpu", tops=2, accuracy_param=param)
    assert_close(got[0], overall)
    assert_close(got[1], by_class)


def test_a_loss_needs_no_top():
    net = make_net(source("a", (2, 3)), source("b", (2, 3)), layer("EuclideanLoss", "a b"))
    assert net.forward(a=np.ones((2, 3)), b=np.zeros((2, 3))) == {}
    assert net.blobs["(automatic)"].data == 1.5


@pytest.mark.parametrize("label", [-1, 3, 1e30, np.inf, np.nan])
@pytest.mark.parametrize("kind", LABELLED)
def test_a_bad_label_is_named(kind, label):
    with pytest.raises(CaffeError, match=f"{kind}.*expected labels from 0 to 2, found"):
        run_layer(kind, np.ones((2, 3)), np.array([0, label]), on="cpu")


@pytest.mark.parametrize(
    "kind, shapes, fields, message",
    [
        *((kind, [(2, 3), (2, 3)], {}, "expected 2 labels") for kind in LABELLED),
        ("EuclideanLoss", [(2, 3), (3, 2)], {}, "one batch size"),
        ("SigmoidCrossEntropyLoss", [(2, 3), (2,)], {}, "of one size"),
        ("ContrastiveLoss", [(2, 3), (2, 3), (3,)], {}, "each of 2 pairs"),
        ("InfogainLoss", [(2, 3), (2,)], {}, "third bottom"),
        ("InfogainLoss", [(2, 3), (2,), (2, 2)], {}, "3 x 3"),
        ("Accuracy", [(2, 3), (2,)], {"accuracy_param": {"top_k": 4}}, "only 3 classes"),
    ],
)
def test_what_does_not_fit_is_refused(kind, shapes, fields, message):
    with pytest.raises(CaffeError, match=message):
        run_layer(kind, *map(np.zeros, shapes), on="cpu", **fields)


def test_a_loss_cannot_overwrite_its_scores():
    with pytest.raises(CaffeError, match="cannot work in place"):
        make_net(source("a", (2, 3)), source("b", (2, 3)), layer("EuclideanLoss", "a b", "a"))
