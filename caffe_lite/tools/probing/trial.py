"""Tries recipes on labelled pictures, and keeps those that do about as well as the best."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.formats.images import ImageError, read_image
from caffe_lite.support.progress import progress
from caffe_lite.tools.classification import Classifying
from caffe_lite.tools.evaluation.exam import Example
from caffe_lite.tools.evaluation.subjects import Subject
from caffe_lite.tools.probing.recipes import Recipe
from caffe_lite.tools.streaming.decoding import regular
from caffe_lite.tools.streaming.task import Frame, Task

_SURE = 2.5  # standard errors by which a recipe must fall behind to be ruled out
_ROUND = 25  # pictures, after which those that have fallen behind are dropped
_NO_CHANCE = 1e-35
_LEAST_MERIT = 0.1  # of a detector or a segmenter that works at all


class Trial(NamedTuple):
    pictures: int
    merits: dict[Recipe, float]  # of those that are left, the best first


def try_recipes(
    recipes: Sequence[Recipe], subject_for: Callable[[Recipe], Subject], examples: Sequence[Example]
) -> Trial | None:
    """None if even the best does no better than a guess, as when the labels are not the net's."""
    subjects = {recipe: subject_for(recipe) for recipe in recipes}
    merits: dict[Recipe, list[float]] = {recipe: [] for recipe in recipes}
    saturated: Counter[Recipe] = Counter()
    truths = []
    with ExitStack() as stack:
        scorers = {recipe: stack.enter_context(closing(subject.scorer())) for recipe, subject in subjects.items()}
        advance = stack.enter_context(progress("Trying recipes", len(examples)))
        for example in examples:
            advance()
            try:
                picture = Frame(example.path, read_image(regular(example.path)))
                marks = {}
                for recipe in merits:
                    task = subjects[recipe].task
                    finding = task.run(task.read(picture))
                    marks[recipe] = scorers[recipe].mark(example, finding)
                    saturated[recipe] += _is_saturated(task, finding)
            except ImageError:
                continue
            truths.append(example.truth)
            for recipe, mark in marks.items():
                merits[recipe].append(mark.merit)
            if len(truths) % _ROUND == 0:
                merits = _not_behind(merits)
    if not truths:
        return None
    means = {recipe: float(np.mean(own)) for recipe, own in _not_behind(merits).items()}
    means = {recipe: mean for recipe, mean in means.items() if saturated[recipe] <= len(truths) / 2} or means
    ranked = dict(sorted(means.items(), key=lambda pair: -pair[1]))
    least = _beyond_guessing(truths) if subjects[recipes[0]].kind == "classes" else _LEAST_MERIT
    return Trial(len(truths), ranked) if max(means.values()) > least else None


def _is_saturated(task: Task[Any], finding: Any) -> bool:
    """Far too large a scale may leave the best class as it is, but no training leads to such certainty."""
    if not isinstance(task, Classifying) or task.maker.type != "Softmax" or task.classes < 2:
        return False
    _, runner_up, *_ = finding[0]
    return bool(runner_up.score < _NO_CHANCE)


def _not_behind(merits: dict[Recipe, list[float]]) -> dict[Recipe, list[float]]:
    """Picture by picture, as in McNemar's test."""
    best = max(merits.values(), key=sum)

    def is_behind(own: list[float]) -> bool:
        lead = np.subtract(best, own, dtype=float)
        return lead.sum() > _SURE * np.linalg.norm(lead)

    return {recipe: own for recipe, own in merits.items() if not is_behind(own)}


def _beyond_guessing(truths: Sequence[int]) -> float:
    """A net that is fed nonsense often gives one class for everything."""
    share = max(Counter(truths).values()) / len(truths)
    return share + _SURE * (share * (1 - share) / len(truths)) ** 0.5
