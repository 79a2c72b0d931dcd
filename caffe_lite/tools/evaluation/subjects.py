"""What a net is scored on: classes, boxes or pixels."""

from collections.abc import Callable
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.tools.answers.naming import GivenLabels
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.classification import Classifying
from caffe_lite.tools.detection import Detecting
from caffe_lite.tools.evaluation.annotations import box_examples
from caffe_lite.tools.evaluation.boxes import LEAST_SCORE, BoxScorer
from caffe_lite.tools.evaluation.classes import ClassScorer, class_examples
from caffe_lite.tools.evaluation.exam import Classed, Data, Examples, Scorer
from caffe_lite.tools.evaluation.maps import MapScorer, map_examples
from caffe_lite.tools.heads import is_detector
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.running import blob_names, input_name
from caffe_lite.tools.segmentation import Segmenting

_COARSEST_MAP = 20  # pixels of the input to one of a segmenter's. A convolutional classifier's map is coarser


class Subject(NamedTuple):
    kind: str
    task: Classifying | Detecting | Segmenting
    examples: Callable[[Data, Classed], Examples]
    scorer: Callable[[], Scorer]
    least_change: float = 0  # of a picture's merit, for two runs to part on it


def subject_of(
    net: Net,
    preprocessing: Preprocessing | None,
    labels: GivenLabels = None,
    blob: str | None = None,
    ignore: int | None = None,
) -> Subject:
    command = command_for(net, blob)
    if command == "detect":
        detecting = Detecting(net, preprocessing, labels, LEAST_SCORE)
        return Subject("boxes", detecting, box_examples, lambda: BoxScorer(detecting))
    if command == "segment":
        segmenting = Segmenting(net, preprocessing, labels, blob)
        return Subject("pixels", segmenting, map_examples, lambda: MapScorer(segmenting, ignore), least_change=0.01)
    if command == "classify":
        classifying = Classifying(net, preprocessing, labels, blob)
        return Subject("classes", classifying, class_examples, lambda: ClassScorer(classifying))
    raise CaffeError(f"only classes, boxes and segments can be scored, and the card says that the net is for {command}")


def command_for(net: Net, blob: str | None = None) -> str:
    """As the card says, or else as the output's shape suggests."""
    keys = card_of(net).output
    if blob is None and keys is not None:
        return keys.command
    if blob is None and is_detector(net):
        return "detect"
    side = min(net.blobs[input_name(net)].shape[2:], default=0)
    shapes = [net.blobs[name].shape for name in blob_names(net, [blob] if blob else [])]
    has_map = any(len(shape) == 4 and min(shape[2:]) > max(1, side / _COARSEST_MAP) for shape in shapes)
    return "segment" if has_map else "classify"
