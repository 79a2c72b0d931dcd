"""A detector's mean average precision, as pycocotools works it out."""

import io
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.support.imports import import_whole
from caffe_lite.tools.detection import Found
from caffe_lite.tools.evaluation.annotations import TrueBox
from caffe_lite.tools.evaluation.exam import Classed, ClassScore, Example, Mark, Scorer, Scores

LEAST_SCORE = 0.001  # of the boxes that are ranked
_SURE_SCORE = 0.5  # of those that a picture's own mark counts, as in `detect`
_MOST_BOXES = 100  # of a class in a picture, as in COCO
_OVERLAPS = 10  # from 0.5 to 0.95
_AT_HALF, _AT_THREE_QUARTERS = 0, 5
_MATCH = np.dtype([("score", float), ("is_matched", bool, _OVERLAPS), ("is_ignored", bool, _OVERLAPS)])


class BoxScorer(Scorer):
    """The library matches one picture at a time. The matches wait on disk, and it ranks one class at a time."""

    def __init__(self, task: Classed) -> None:
        self._names = task.names
        self._wanted: Counter[int] = Counter()
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE matches (class INTEGER, rows BLOB)")
        self._table.execute("CREATE INDEX by_class ON matches (class)")

    def mark(self, example: Example, finding: list[Found]) -> Mark:
        wanted = found = false = 0
        for result in filter(None, _matched(example.truth, finding).evalImgs):
            number, matches = int(result["category_id"]), np.empty(len(result["dtScores"]), _MATCH)
            matches["score"] = result["dtScores"]
            matches["is_matched"], matches["is_ignored"] = result["dtMatches"].T, result["dtIgnore"].T
            self._table.execute("INSERT INTO matches VALUES (?, ?)", (number, matches.tobytes()))
            count = int(np.count_nonzero(result["gtIgnore"] == 0))
            self._wanted[number] += count
            sure = matches[(matches["score"] >= _SURE_SCORE) & ~matches["is_ignored"][:, _AT_HALF]]
            hits = int(sure["is_matched"][:, _AT_HALF].sum())
            wanted, found, false = wanted + count, found + hits, false + len(sure) - hits
        merit = found / (wanted + false) if wanted + false else 1
        return Mark(merit, f"{found} of {wanted} found, {false} false")

    def scores(self) -> Scores:
        numbers = sorted(+self._wanted)
        if not numbers:
            raise CaffeError("the annotations have no box to find")
        table = np.array([self._average_precisions(number) for number in numbers])
        means = table.mean(axis=0)
        totals = {"map": means.mean(), "map50": means[_AT_HALF], "map75": means[_AT_THREE_QUARTERS]}
        classes = [
            ClassScore(n, self._names.get(n), self._wanted[n], float(row.mean())) for n, row in zip(numbers, table)
        ]
        return Scores({name: float(value) for name, value in totals.items()}, classes, [])

    def _average_precisions(self, number: int) -> np.ndarray:
        """At each overlap. The library is given all the pictures' matches as if they were one picture's."""
        rows = self._table.execute("SELECT rows FROM matches WHERE class = ? ORDER BY rowid", (number,))
        matches = np.frombuffer(b"".join(content for (content,) in rows), _MATCH)
        evaluation = _evaluated([], [], [number], most_boxes=len(matches))
        evaluation.evalImgs = [
            {
                "dtScores": matches["score"],
                "dtMatches": matches["is_matched"].T,
                "dtIgnore": matches["is_ignored"].T,
                "gtIgnore": np.zeros(self._wanted[number]),
            }
        ]
        with redirect_stdout(io.StringIO()):
            evaluation.accumulate()
        return evaluation.eval["precision"].reshape(_OVERLAPS, -1).mean(axis=1)

    def close(self) -> None:
        self._table.close()


def _matched(truths: Sequence[TrueBox], detections: Sequence[Found]) -> Any:
    # A box whose area is out of range is ignored, but unlike a crowd it takes only one match.
    wanted = [
        {
            "category_id": each.number,
            "bbox": list(each.box),
            "iscrowd": each.is_crowd,
            "area": -1 if each.is_difficult else 1,
        }
        for each in truths
    ]
    found = [
        {"category_id": number, "score": score, "bbox": [left, top, right - left, bottom - top], "area": 1}
        for number, _, score, (left, top, right, bottom), *_ in detections
    ]
    return _evaluated(wanted, found, {box["category_id"] for box in wanted + found}, _MOST_BOXES)


def _evaluated(
    wanted: list[dict[str, Any]], found: list[dict[str, Any]], classes: Iterable[Any], most_boxes: int
) -> Any:
    """pycocotools' COCOeval, for the boxes of one picture."""
    with redirect_stdout(io.StringIO()):  # it reports every step
        evaluation = import_whole("pycocotools.cocoeval").COCOeval(_as_coco(wanted), _as_coco(found), "bbox")
        settings = evaluation.params
        settings.catIds, settings.maxDets, settings.areaRng = sorted(classes), [most_boxes], [[0, 1]]
        evaluation.evaluate()
    return evaluation


def _as_coco(boxes: list[dict[str, Any]]) -> Any:
    coco = import_whole("pycocotools.coco").COCO()
    annotations = [box | {"id": number, "image_id": 0} for number, box in enumerate(boxes, 1)]
    coco.dataset = {"images": [{"id": 0}], "categories": [], "annotations": annotations}
    coco.createIndex()
    return coco
