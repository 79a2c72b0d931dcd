"""A deployment from start to finish: operate, fold, halve, write, check, and only then publish."""

import itertools
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format

from caffe_lite import formats
from caffe_lite.assembly.checkpoint import require_weights
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.graph import without_layers
from caffe_lite.formats.targets import CAFFEMODEL, PROTOTXT, Inputs, check_target
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TEST, NetParameter
from caffe_lite.support.files import PathLike, writing
from caffe_lite.support.looking import only_looking
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards import save_card
from caffe_lite.tools.deployment import folding
from caffe_lite.tools.deployment.carding import for_outputs
from caffe_lite.tools.deployment.check import check
from caffe_lite.tools.deployment.halving import halved
from caffe_lite.tools.deployment.parts import Part, parts_of
from caffe_lite.tools.deployment.publishing import staging_for
from caffe_lite.tools.deployment.source import SourceModel, read_source
from caffe_lite.tools.deployment.surgery import operate
from caffe_lite.tools.running import Shapes

_PROTOTXT_NAME, _WEIGHTS_NAME, _CARD_NAME = "deploy.prototxt", "weights.caffemodel", "weights.card.json"
_TOLERANCE, _TOLERANCE_OF_HALF = 1e-3, 0.1


@dataclass
class Deployment:
    """What was written, what was done to the layers, and how near the result came to the original."""

    prototxt: str
    caffemodel: str
    card: str
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    added: list[str]  # layers, in the place of losses
    left_out: list[str]
    folded: list[str]
    largest_error: float  # as a share of a blob's largest value
    unknown: list[str]  # the keys of the preprocessing that the card lacks
    notes: list[str]


@only_looking()
def deploy(
    files: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    shapes: Shapes | None = None,
    until: str | None = None,
    fold: bool = False,
    half: bool = False,
    level: int = 0,
    stages: Sequence[str] = (),
    tolerance: float | None = None,
    allow_python_layers: bool = False,
) -> Deployment:
    """Write a model for inference and its card into a folder, from a prototxt and its weights or a lone caffemodel.

    Inputs replace the data layers; `shapes` has theirs by name, with None for the first. Losses give way to what
    inference needs, or the net ends at the layer `until`. `fold` folds BatchNorm and Scale into the weights before
    them, and `half` stores float16. The files appear only once they have given the original's results.
    """
    files = [files] if isinstance(files, str | os.PathLike) else files
    if tolerance is None:
        tolerance = _TOLERANCE_OF_HALF if half else _TOLERANCE
    source = read_source(files)
    with staging_for(Path(folder), replaceable=[_PROTOTXT_NAME, _WEIGHTS_NAME, _CARD_NAME]) as staging:
        _check_targets(Path(folder), source)
        surgery = operate(source, shapes or {}, until, level, stages)
        original = Net(surgery.definition, TEST, weights=source.weights, allow_python_layers=allow_python_layers)
        require_weights(original.internals.wiring.layers)
        parts = parts_of(surgery.definition, original)
        parts, folded = folding.fold(parts) if fold else (parts, [])
        _write(staging, surgery.definition, halved(parts) if half else parts)
        written = _load(staging, allow_python_layers)
        save_card(for_outputs(surgery.card, written.blobs, surgery.is_cut, surgery.notes), staging / _CARD_NAME)
        error = check(original, written, tolerance)
        _keep_earlier_card(Path(folder, _CARD_NAME), staging, surgery.notes)
    return Deployment(
        prototxt=os.path.join(folder, _PROTOTXT_NAME),
        caffemodel=os.path.join(folder, _WEIGHTS_NAME),
        card=os.path.join(folder, _CARD_NAME),
        inputs={name: written.blobs[name].shape for name in written.inputs},
        outputs={name: written.blobs[name].shape for name in written.outputs},
        added=surgery.added,
        left_out=surgery.left_out,
        folded=folded,
        largest_error=error,
        unknown=surgery.unknown,
        notes=surgery.notes,
    )


def _check_targets(folder: Path, source: SourceModel) -> None:
    inputs = source.prototxt, source.weights, formats.CardFile.beside(source.weights).path
    check_target(folder / _PROTOTXT_NAME, PROTOTXT, inputs)
    check_target(folder / _WEIGHTS_NAME, CAFFEMODEL, inputs)
    if folder / _CARD_NAME in Inputs(inputs):
        raise CaffeError(f"{folder / _CARD_NAME} is one of the inputs, and would be lost: choose another folder")


def _keep_earlier_card(card: Path, staging: Path, notes: list[str]) -> None:
    """People edit cards, so one that says something else is never merely replaced."""
    content = formats.CardFile(os.fspath(card)).read()
    if content is None or content == (staging / _CARD_NAME).read_bytes():
        return
    names = (f"weights.card.{number}.json" for number in itertools.count(1))
    name = next(name for name in names if not os.path.lexists(card.with_name(name)))
    (staging / name).write_bytes(content)
    notes.append(f"The folder's card said something else, and is kept as {name}.")


def _write(folder: Path, like: NetParameter, parts: Sequence[Part]) -> None:
    definition = without_layers(like)
    definition.layer.extend(part.param for part in parts)
    with writing(folder / _PROTOTXT_NAME) as stream:
        stream.write(text_format.MessageToString(definition, as_utf8=True).encode())
    definition.state.phase = TEST  # as Net.save has it, by which the caffemodel alone is known to be no fork's
    formats.write_weights(folder / _WEIGHTS_NAME, definition, [part.weights for part in parts])


def _load(folder: Path, allow_python_layers: bool) -> Net:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CaffeWarning)  # the original has given the same
        weights = folder / _WEIGHTS_NAME
        return Net(folder / _PROTOTXT_NAME, TEST, weights=weights, allow_python_layers=allow_python_layers)
