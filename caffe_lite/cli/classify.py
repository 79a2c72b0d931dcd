"""`caffe-lite classify`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, streaming
from caffe_lite.cli.printers import Record, Rows

if TYPE_CHECKING:
    from caffe_lite.tools.answers.naming import LabelFlags
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("classify")
@options.model_files()
@streaming.inputs()
@options.label_options
@click.option("--top", "-k", type=click.IntRange(1), default=5, metavar="K", help="Classes to show. [default: 5]")
@click.option("--blob", metavar="NAME", help="The blob that holds the scores. [default: the output]")
@options.preprocessing_options
@options.run_options
def command(
    prototxt: str,
    caffemodel: str,
    stream: streaming.Stream,
    labels: "LabelFlags",
    top: int,
    blob: str | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
) -> None:
    """Name the likeliest classes of images, frames or .npy files."""
    from caffe_lite.tools.classification import Classifying

    task = Classifying(run.load(prototxt, caffemodel), preprocessing, labels, blob, top)
    headers = [">Score", ">Class", "Label"] if task.names else [">Score", ">Class"]
    stream.run(task, streaming.Report("Classifying", headers, lambda found: [{"classes": g} for g in found], _rows))


def _rows(record: Record) -> Rows:
    return [[f"{score:.4f}", number, *([label] if label else [])] for number, label, score in record["classes"]]
