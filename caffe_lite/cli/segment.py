"""`caffe-lite segment`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, streaming
from caffe_lite.cli.printers import Record, Rows

if TYPE_CHECKING:
    from caffe_lite.tools.answers.naming import LabelFlags
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("segment")
@options.model_files()
@streaming.inputs("Draw the classes, and save their numbers as NAME.labels.png")
@options.label_options
@click.option("--blob", metavar="NAME", help="The blob that holds the map. [default: the output]")
@click.option("--threshold", type=float, help="For masks. [default: 0.5, or 0 for scores that no Sigmoid follows]")
@options.preprocessing_options
@options.run_options
def command(
    prototxt: str,
    caffemodel: str,
    stream: streaming.Stream,
    labels: "LabelFlags",
    blob: str | None,
    threshold: float | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
) -> None:
    """Give each pixel of images or videos a class, and draw the map."""
    from caffe_lite.tools.segmentation import Segmenting

    task = Segmenting(run.load(prototxt, caffemodel), preprocessing, labels, blob, threshold)
    report = streaming.Report("Segmenting", ["Class", ">Share"], lambda found: [{"classes": found.regions}], _rows)
    stream.run(task, report)


def _rows(record: Record) -> Rows:
    return [[label or number, f"{share:.1%}"] for number, label, share in record["classes"]]
