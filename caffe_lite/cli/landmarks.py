"""`caffe-lite landmarks`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, streaming
from caffe_lite.cli.printers import Record, Rows

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("landmarks")
@options.model_files()
@streaming.inputs("Draw the points")
@click.option("--blob", metavar="NAME", help="The blob that holds the points. [default: the output]")
@options.preprocessing_options
@options.run_options
def command(
    prototxt: str,
    caffemodel: str,
    stream: streaming.Stream,
    blob: str | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
) -> None:
    """Find a face's or a body's points in images or videos, and draw them."""
    from caffe_lite.tools.landmarks import Locating

    task = Locating(run.load(prototxt, caffemodel), preprocessing, blob)
    stream.run(task, streaming.Report("Locating", [">Point", ">X", ">Y"], lambda found: [{"points": found}], _rows))


def _rows(record: Record) -> Rows:
    digits = 3 if record["input"].lower().endswith(".npy") else 1
    return [[number, f"{x:.{digits}f}", f"{y:.{digits}f}"] for number, (x, y, _) in enumerate(record["points"])]
