"""Scores a model on labelled pictures."""

from caffe_lite.tools.evaluation.exam import ClassScore, Confusion, Evaluation, Parting
from caffe_lite.tools.evaluation.job import Against, evaluate

__all__ = ["Against", "ClassScore", "Confusion", "Evaluation", "Parting", "evaluate"]
