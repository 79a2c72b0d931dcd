"""What a net's output holds, and what its classes are called."""

import math
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.net import Net
from caffe_lite.tools.answers.outputs import maker_of
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.cards.keys import Points
from caffe_lite.tools.evaluation.exam import Classed
from caffe_lite.tools.heads.advice import keys_to_add
from caffe_lite.tools.heads.output_layer import output_layer_of
from caffe_lite.tools.heads.two_stage import pools_regions
from caffe_lite.tools.labels import read_labels
from caffe_lite.tools.landmarks import look_like_points
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.probing.findings import Finding
from caffe_lite.tools.probing.recipes import Recipe
from caffe_lite.tools.probing.statements import files_beside

_NAMED_AS_LABELS = re.compile(r"label|synset|class|categor|names", re.IGNORECASE)
_MOST_PICTURES = 4


def find_output(net: Net, planes: Sequence[np.ndarray], recipes: Sequence[Recipe]) -> Finding:
    """Its value is keys for the card, or else a word for what the commands see for themselves."""
    if keys := card_of(net).output:
        return Finding(keys, f"the card; use {keys.command}")
    if layer := output_layer_of(net):
        return Finding("boxes", f"the net ends in {layer.type}; use detect")
    if pools_regions(net):
        return Finding("boxes", "the net proposes regions or pools them; use detect")
    if advice := keys_to_add(net):
        return Finding(None, f"a detector's raw outputs: {advice}")
    blobs = [name for name in net.outputs if maker_of(net, name).type == "Softmax"] or net.outputs
    if len(blobs) != 1:
        return Finding(None, f"there are several: {', '.join(blobs)}")
    (blob,) = blobs
    shape, maker = net.blobs[blob].shape, maker_of(net, blob).type
    if len(shape) == 4 and min(shape[2:]) > 1:
        if maker in ("Softmax", "ArgMax") or shape[1] not in (1, 3):
            return Finding(None, f'"{blob}" is a map: use segment, or landmarks for heat maps')
        return Finding(None, f'"{blob}" is a map: use enhance for a picture, or segment for a mask')
    if maker == "Softmax":
        return Finding("classes", "the net ends in Softmax; use classify")
    if len(planes) and any(_gives_points(net, blob, planes[:_MOST_PICTURES], recipe) for recipe in recipes):
        return Finding(Points(), f'"{blob}" holds pairs of numbers from 0 to 1 for each picture; use landmarks')
    return Finding(None, f'"{blob}" holds {math.prod(shape[1:])} numbers: scores for classify, features, or points')


def _gives_points(net: Net, blob: str, planes: Sequence[np.ndarray], recipe: Recipe) -> bool:
    values = Preprocessing(**recipe.parts())
    batch = [(own - mean) * scale for own in planes for mean, scale in [values.values_for(own)]]
    query = Query(net, [blob], net.inputs[:1])
    return all(look_like_points(maker_of(net, blob), query({net.inputs[0]: own[None]})[blob]) for own in batch)


def find_labels(task: Classed, model_files: Sequence[str]) -> Finding:
    files = files_beside(model_files, ".txt", ".names", ".labels", ".json", ".csv", ".prototxt", ".pbtxt")
    fitting = [file for file in files if _NAMED_AS_LABELS.search(file.name) and _fits(file, task)]
    if len(fitting) == 1:
        return Finding(os.fspath(fitting[0]), "the only list beside the model with a name for each class")
    found = f"{', '.join(file.name for file in fitting)} all fit" if fitting else "no list beside the model fits"
    return Finding(None, f"{found}; give --labels")


def _fits(file: Path, task: Classed) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CaffeWarning)  # a file that is used is read again
            names = read_labels(file, task.classes, task.background)
    except CaffeError:
        return False
    return len(names.keys() | {task.background}) >= task.classes + (task.background is None)
