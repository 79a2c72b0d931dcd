"""From scored boxes to rows of detections, by the rules of cpu/boxes.py.

Each class of each image has a list of candidates, best first. The lists keep their length, and a mask says which
candidates are left, until the rows are picked at the end.
"""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.cpu.boxes import Suppression
from caffe_lite.tools.export.graph import Operand, Wire, floats, integers, scan


class Ranking(NamedTuple):
    scores: Wire  # (images, classes, candidates). Those that are no candidates after all have -inf
    boxes: Wire  # (images, classes, candidates, 1): which box each is

    def pick(self, values: Wire, is_by_class: bool = False) -> Wire:
        """The candidates' rows of (images, boxes, n), or of (images, classes, boxes, n)."""
        return values.op("GatherND", self.boxes, batch_dims=1 + is_by_class)


def rank(scores: Wire, classes: int, rules: Suppression) -> Ranking:
    """Of scores (images, classes, boxes). Of equal ones, TopK takes the earlier first, as the layers do."""
    is_skipped = (np.arange(classes) == rules.background) | (rules.considered == 0)
    passes = scores.op("Greater", floats(np.where(is_skipped, math.inf, rules.threshold))[:, None])
    longest = passes.to_integer().sum([2]).op("ReduceMax").reshape(1)
    length = longest.op("Min", _whole(rules.considered)).op("Max", integers(1))
    best, boxes = scores.graph.node("TopK", [passes.op("Where", scores, -math.inf), length], 2)
    return Ranking(best, boxes.unsqueeze(3))


def detections(ranking: Ranking, labels: Operand, corners: Wire, rules: Suppression) -> Wire:
    """(1, 1, rows, 7). `corners` are the candidates', and `labels` broadcast to (images, classes, candidates, 1)."""
    scores = ranking.scores
    passes = scores.op("Greater", -math.inf).to_float().op("Flatten", axis=2)
    lists = corners.op("Flatten", axis=2).op("Reshape", integers(0, -1, 4))
    is_plain = not rules.border and (rules.eta == 1 or rules.overlap <= 0.5)
    kept = (_by_the_operator if is_plain else _one_by_one)(passes, lists, rules)
    kept = kept.op("Reshape", scores.op("Shape"))
    if rules.most < math.inf:
        kept = _best_of_each_image(scores, kept, rules.most)
    return _rows(scores.unsqueeze(3), labels, corners, kept)


def _whole(limit: float) -> np.ndarray:
    return integers(int(min(limit, np.iinfo(np.int32).max)))


def _by_the_operator(passes: Wire, corners: Wire, rules: Suppression) -> Wire:
    """Of (lists, candidates) and (lists, candidates, 4). The result is above 0 for those that stay."""
    near, far = corners.halves()
    # The operator would turn a box that is inside out, where to the layers it overlaps nothing.
    is_proper = far.op("Greater", near).to_float().sum([2]).op("Equal", 2.0)
    # It is given places in the list for scores, so that its own way with ties does not matter.
    priorities = passes.op("CumSum", np.array(1, np.int64), reverse=1).unsqueeze(1)
    limits = _whole(rules.most), floats([np.clip(rules.overlap, 0, 1)]), floats([0.5])
    chosen = is_proper.op("Where", corners, 0.0).op("NonMaxSuppression", priorities, *limits)
    return (priorities * 0.0).op("ScatterND", chosen, priorities.op("GatherND", chosen))


def _one_by_one(passes: Wire, corners: Wire, rules: Suppression) -> Wire:
    """The same, for what the operator lacks: a limit that falls, and corners that are pixels."""
    near, far = corners.halves()
    areas = _product(far - near + rules.border)

    def step(_: Wire, worst: Wire, limit: Wire, place: Wire) -> list[Wire]:
        """`worst` is each candidate's largest overlap with one that was kept."""

        def own(values: Wire) -> Wire:
            return values.op("Gather", place.to_integer(), axis=1)

        stays = own(passes).op("Greater", 0.0).op("And", own(worst).op("LessOrEqual", limit))
        shared = far.op("Min", own(far)) - near.op("Max", own(near))
        touches = _product(shared.op("Greater", -rules.gap).to_float()).op("Greater", 0.0)
        both = _product(shared + rules.border)
        overlaps = both / (areas + own(areas) - both)
        is_worse = stays.op("And", touches).op("And", overlaps.op("Greater", worst))
        falls = stays.op("And", limit.op("Greater", 0.5))
        return [stays.to_float(), is_worse.op("Where", overlaps, worst), falls.op("Where", limit * rules.eta, limit)]

    zeros = passes * 0.0
    column = zeros.slice({1: (0, 1)})
    places = passes.sizes(1).counted().to_float().unsqueeze(1)
    *_, kept = scan(step, [column, zeros, column + rules.overlap], [places])
    return kept.transpose(1, 0, 2)


def _product(sides: Wire) -> Wire:
    return sides.op("ReduceProd", axes=[2], keepdims=0)


def _best_of_each_image(scores: Wire, kept: Wire, most: float) -> Wire:
    contenders = kept.op("Greater", 0.0).op("Where", scores, -math.inf).op("Flatten")
    _, best = scores.graph.node("TopK", [contenders, contenders.sizes(1).op("Min", _whole(max(most, 1)))], 2)
    kept = kept.op("Flatten").times(float(most > 0))
    return (kept * 0.0).op("ScatterElements", best, kept.op("GatherElements", best, axis=1), axis=1)


def _rows(scores: Wire, labels: Operand, corners: Wire, kept: Wire) -> Wire:
    """If nothing is kept, each image gets a row of its index and six times -1."""
    graph, images = scores.graph, scores.sizes(0).counted().to_float().unsqueeze(1)
    columns = [graph.op("Expand", column, scores.op("Shape")) for column in (images.reshape(None, 1, 1, 1), labels)]
    rows = columns[0].join(columns[1], scores, corners).reshape(None, 7)
    is_empty = kept.total().op("Equal", 0.0).to_float()
    wanted = kept.reshape(None).join(graph.op("Expand", is_empty, scores.sizes(0)))
    rows = rows.join(images.pad((0, 0), (0, 6), -1.0), axis=0)
    return rows.op("Gather", wanted.op("NonZero")).unsqueeze(0)
