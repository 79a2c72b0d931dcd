"""The likeliest classes of an image."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.forwarding import forward
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.running import blob_names


class Guess(NamedTuple):
    number: int
    label: str | None
    score: float


def score_blob(net: Net, name: str | None = None) -> str:
    """The name, checked; without one, the net's only output, or the only one that a Softmax makes."""
    names = blob_names(net, [] if name is None else [name])
    if len(names) > 1:
        normalised = {
            top for layer in net.internals.wiring.layers if layer.type == "Softmax" for top in layer.layer_param.top
        }
        names = [name for name in names if name in normalised] or names
    if len(names) != 1:
        raise CaffeError(f"choose the blob that holds the scores; the net's outputs are {', '.join(net.outputs)}")
    maker = [layer for layer in net.internals.wiring.layers if names[0] in layer.layer_param.top][-1]
    if maker.type.endswith("DetectionOutput") or maker.type == "ArgMax":
        advice = "choose the blob before it" if maker.type == "ArgMax" else "use detect"
        raise CaffeError(f'"{names[0]}" comes from a layer of type {maker.type}, and holds no scores: {advice}')
    if net.blobs[names[0]].num_axes < 2:
        raise CaffeError(f'expected scores as samples x classes in "{names[0]}", found {net.blobs[names[0]].shape}')
    return names[0]


def class_count(net: Net, blob: str | None = None) -> int:
    return _scores(np.broadcast_to(np.float32(0), net.blobs[score_blob(net, blob)].shape)).shape[1]


def classify(
    net: Net,
    file: PathLike,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    top: int = 5,
    blob: str | None = None,
) -> list[list[Guess]]:
    """The `top` classes, best first, of each sample in the file: an image has one, a .npy any number."""
    name = score_blob(net, blob)
    scores = _scores(forward(net, {None: [file]}, preprocessing, [name])[name])
    return [
        [Guess(int(n), (labels or {}).get(n), float(row[n])) for n in np.argsort(-row, kind="stable")[:top]]
        for row in scores
    ]


def _scores(values: np.ndarray) -> np.ndarray:
    """Samples x classes. A map of scores, which a convolutional classifier gives for a large image, is averaged."""
    while values.ndim > 2 and values.shape[1] == 1:
        values = values[:, 0]
    return values.mean(axis=tuple(range(2, values.ndim)))
