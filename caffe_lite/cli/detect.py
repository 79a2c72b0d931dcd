"""`caffe-lite detect`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, streaming
from caffe_lite.cli.printers import Record, Rows

if TYPE_CHECKING:
    from caffe_lite.tools.answers.naming import LabelFlags
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions

_HEADERS = "Class", ">Score", ">Left", ">Top", ">Right", ">Bottom"


@click.command("detect")
@options.model_files()
@streaming.inputs("Draw the boxes")
@options.label_options
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.5, help="The least score. [default: 0.5]")
@options.preprocessing_options
@options.run_options
def command(
    prototxt: str,
    caffemodel: str,
    stream: streaming.Stream,
    labels: "LabelFlags",
    threshold: float,
    preprocessing: "Preprocessing",
    run: "RunOptions",
) -> None:
    """Find boxes in images or videos with an SSD, YOLO, RetinaFace or R-CNN net, and draw them."""
    from caffe_lite.tools.detection import Detecting

    task = Detecting(run.load(prototxt, caffemodel), preprocessing, labels, threshold)
    stream.run(task, streaming.Report("Detecting", _HEADERS, lambda found: [{"detections": found}], _rows))


def _rows(record: Record) -> Rows:
    digits = 3 if record["input"].lower().endswith(".npy") else 0
    rows = [
        [label or number, f"{score:.3f}", *(f"{edge:.{digits}f}" for edge in box)]
        for number, label, score, box, *_ in record["detections"]
    ]
    return rows or [["nothing found"]]
