"""`caffe-lite deploy`."""

from collections.abc import Sequence
from typing import Any

import click

from caffe_lite.cli import options, output

_NAMES_SHOWN = 8


@click.command("deploy")
@click.argument("files", nargs=-1, required=True, type=click.Path(), metavar="MODEL...")
@click.option("-o", "--output", "folder", type=click.Path(), required=True, metavar="FOLDER", help="Where to write.")
@options.shape_option
@click.option("--until", metavar="LAYER", help="End the net with this layer.")
@click.option("--fold", is_flag=True, help="Fold BatchNorm and Scale into the weights before them.")
@click.option("--half", is_flag=True, help="Store the weights as float16, which BVLC Caffe cannot read.")
@click.option(
    "--tolerance", type=click.FloatRange(0), metavar="X", help="Of a blob's range. [default: 0.001; 0.1 with --half]"
)
@options.state_options
@options.allow_python_layers_option
@options.json_option
def command(as_json: bool, **job: Any) -> None:
    """Turn a model as it was trained into one that is ready to run.

    MODEL is a train_val or deploy prototxt with its weights, or a caffemodel alone. Inputs replace its data layers, and
    a Softmax or the like its losses. The files are written only if they give the original's results.
    """
    from caffe_lite.tools.deployment import deploy

    result = deploy(**job)
    for note in result.notes:
        output.note(output.plain(note))
    if as_json:
        return output.print_json(result)
    sides = ("input", result.inputs), ("output", result.outputs)
    rows = [(side, name, output.shape(sizes)) for side, blobs in sides for name, sizes in blobs.items()]
    output.table(["", "blob", "shape"], rows)
    for what, layers in {"Added": result.added, "Left out": result.left_out, "Folded": result.folded}.items():
        if layers:
            output.say(f"{what}: {_some(layers)}")
    output.say(f"Wrote {result.prototxt}, {result.caffemodel} and {result.card}.")
    output.say(f"The result agrees with the original to {result.largest_error:.1e}.")
    if result.unknown:
        probe = f"caffe-lite probe {result.prototxt} {result.caffemodel} PICTURES --save"
        output.say(f"Still unknown: {', '.join(result.unknown)}. Look for the recipe with `{probe}`.")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
