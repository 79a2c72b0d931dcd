"""`caffe-lite enhance`."""

from typing import TYPE_CHECKING, Any

import click

from caffe_lite.cli import options, streaming
from caffe_lite.cli.printers import Record, Rows

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


def _range(text: str) -> tuple[float, float]:
    ends = options.numbers(text)
    if len(ends) != 2:
        raise click.BadParameter(f'expected two numbers such as 0,1, found "{text}"')
    return ends[0], ends[1]


@click.command("enhance")
@options.model_files()
@streaming.inputs("Write the result", needs_output=True)
@click.option("--blob", metavar="NAME", help="The blob that holds the picture. [default: the output]")
@click.option(
    "--tile",
    type=click.IntRange(0),
    metavar="N",
    help="Pixels a side, or 0 for no tiles. [default: 512, or 0 if the net sees the whole image]",
)
@click.option(
    "--range",
    "value_range",
    type=_range,
    metavar="BLACK,WHITE",
    help="Of the net's results. [default: a last Sigmoid's or TanH's, or else the input's]",
)
@options.pixel_options
@options.run_options
def command(
    prototxt: str,
    caffemodel: str,
    stream: streaming.Stream,
    blob: str | None,
    tile: int | None,
    value_range: tuple[float, float] | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
) -> None:
    """Enlarge, denoise or outline images or videos with an image-to-image net."""
    from caffe_lite.tools.enhancement import Enhancing

    task = Enhancing(run.load(prototxt, caffemodel), preprocessing, blob, "auto" if tile is None else tile, value_range)
    stream.run(task, streaming.Report("Enhancing", [">Height", ">Width", "Picture"], _records, _rows))


def _records(picture: Any) -> list[Record]:
    return [{"height": picture.shape[0], "width": picture.shape[1]}]


def _rows(record: Record) -> Rows:
    return [[record["height"], record["width"], record["picture"]]]
