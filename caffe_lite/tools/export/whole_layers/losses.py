"""Losses and Accuracy."""

from typing import NamedTuple

import numpy as np

from caffe_lite.layers import classification as labelled
from caffe_lite.layers.loss import ContrastiveLossLayer, EuclideanLossLayer, LossLayer, SigmoidCrossEntropyLossLayer
from caffe_lite.tools.export.graph import Wire, count, fixed
from caffe_lite.tools.export.whole_layers.base import LayerSite, whole_layer

_LEAST_PROBABILITY = 1e-20


class _Predictions(NamedTuple):
    """All but `counted`, which has one class, are (outer, classes, inner)."""

    scores: Wire
    right: Wire  # 1 for the labelled class, and 0 for the others and wherever the label is ignored
    counted: Wire
    later: Wire  # true for the classes after the labelled one

    def at_labels(self, values: Wire) -> Wire:
        return self.right.op("Greater", 0.0).op("Where", values, 0.0).sum([1])


def _counted(labels: Wire, ignored: int | None) -> Wire:
    """1 for each whole-numbered label that is not ignored."""
    return labels.op("Equal", np.nan if ignored is None else ignored).op("Not").to_float()


def _predictions(layer: labelled.LabelledLayer, site: LayerSite, axis: int | None = None) -> _Predictions:
    """Without an axis, each whole sample is one prediction."""
    dims = site.x.dims
    first, end = (1, len(dims)) if axis is None else (axis % len(dims), axis % len(dims) + 1)
    outer, (classes,), inner = count(dims[:first]), fixed([count(dims[first:end])]), count(dims[end:])
    labels = site.bottom[1].below(classes).reshape(outer, 1, inner).to_integer().to_float()
    numbers, counted = np.arange(classes, dtype=np.float32)[:, None], _counted(labels, layer.ignore_label)
    right = labels.op("Equal", numbers).to_float() * counted
    return _Predictions(site.x.reshape(outer, classes, inner), right, counted, labels.op("Less", numbers))


def _normalised(layer: LossLayer, terms: Wire, counted: Wire, batch: Wire) -> Wire:
    """The layer says which divisor it uses by its answer for a case in which they all differ."""
    answer = layer.normalizer(4, np.array([True, True, False]))
    divisors = {2: counted.total(), 3: counted.op("Size").to_float(), 4: batch}
    return terms.total() / divisors[answer].op("Max", 1.0) if answer in divisors else terms.total()


@whole_layer.register
def _accuracy(layer: labelled.AccuracyLayer, site: LayerSite) -> list[Wire]:
    site.graph.has_jumps = True
    scores, right, counted, later = found = _predictions(layer, site, layer.param.axis)
    own = found.at_labels(scores)
    ahead = scores.op("Greater", own).op("Or", scores.op("Equal", own).op("And", later)).to_float().sum([1])
    hits = ahead.op("Less", layer.param.top_k).to_float() * right
    by_class = hits.sum([0, 2], keep=False) / right.sum([0, 2], keep=False).op("Max", 1.0)
    return [hits.total() / counted.total().op("Max", 1.0), by_class][: len(site.top)]


@whole_layer.register
def _hinge(layer: labelled.HingeLossLayer, site: LayerSite) -> Wire:
    found, param = _predictions(layer, site), layer.layer_param.hinge_loss_param
    margins = (1 + found.scores * (1 - 2 * found.right)).op("Relu")
    return (margins * margins if param.norm == param.L2 else margins).total() / site.x.size(0)


@whole_layer.register
def _multinomial(layer: labelled.MultinomialLogisticLossLayer, site: LayerSite) -> Wire:
    found = _predictions(layer, site)
    return found.at_labels(found.scores).op("Max", _LEAST_PROBABILITY).op("Log").op("Neg").total() / site.x.size(0)


def _cross_entropy(layer: LossLayer, site: LayerSite, found: _Predictions, gains: Wire, least: float) -> list[Wire]:
    probabilities = found.scores.op("Softmax", axis=1)
    terms = gains * probabilities.op("Max", least).op("Log").op("Neg")
    loss = _normalised(layer, terms, found.counted, found.scores.size(0))
    return [loss, *(probabilities.reshape(*dims) for dims in site.top[1:])]


@whole_layer.register
def _softmax_loss(layer: labelled.SoftmaxWithLossLayer, site: LayerSite) -> list[Wire]:
    found = _predictions(layer, site, layer.layer_param.softmax_param.axis)
    return _cross_entropy(layer, site, found, found.right, float(np.finfo(np.float32).tiny))


@whole_layer.register
def _infogain(layer: labelled.InfogainLossLayer, site: LayerSite) -> list[Wire]:
    found = _predictions(layer, site, layer.layer_param.infogain_loss_param.axis)
    matrix = site.bottom[2] if len(site.bottom) > 2 else site.graph.constant(layer.matrix(site.bottom_blobs))
    classes = found.scores.dims[1]
    gains = matrix.reshape(classes, classes).transpose(1, 0) @ found.right
    return _cross_entropy(layer, site, found, gains, _LEAST_PROBABILITY)


def _rows(site: LayerSite) -> list[Wire]:
    """The first two bottoms, a sample a row."""
    return [x.reshape(site.x.dims[0], count(site.x.dims[1:])) for x in site.bottom[:2]]


def _squared_distances(site: LayerSite) -> Wire:
    a, b = _rows(site)
    difference = a - b
    return (difference * difference).sum([1])


@whole_layer.register
def _euclidean(layer: EuclideanLossLayer, site: LayerSite) -> Wire:
    return _squared_distances(site).total() / (2 * site.x.size(0))


@whole_layer.register
def _contrastive(layer: ContrastiveLossLayer, site: LayerSite) -> Wire:
    param, squared = layer.layer_param.contrastive_loss_param, _squared_distances(site)
    gap = (param.margin - (squared if param.legacy_version else squared.op("Sqrt"))).op("Relu")
    differ = site.bottom[2].below(2).reshape(site.x.dims[0], 1).op("Abs").op("Less", 1.0)
    return differ.op("Where", gap if param.legacy_version else gap * gap, squared).total() / (2 * site.x.size(0))


@whole_layer.register
def _sigmoid_loss(layer: SigmoidCrossEntropyLossLayer, site: LayerSite) -> Wire:
    x, targets = _rows(site)
    counted = _counted(targets.below(2).to_integer().to_float(), layer.ignore_label)
    return _normalised(layer, (x.op("Softplus") - x * targets) * counted, counted, x.size(0))
