"""`caffe-lite forward`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("forward")
@options.model_files()
@options.input_files
@click.option(
    "--blob", "blobs", multiple=True, metavar="NAME", help="A blob to give, in place of the outputs. Can be repeated."
)
@click.option(
    "--output", "-o", "target", type=click.Path(), metavar="FILE", help="Write a .npz, a .npy, or a .png sheet."
)
@options.preprocessing_options
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    inputs: dict[str | None, list[str]],
    blobs: Sequence[str],
    target: str | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Run images or .npy files through a net, and give any blobs.

    FILES are one batch for the first input. Images are preprocessed; a .npy is taken as it is.
    Without --output, the JSON holds the values too.
    """
    from caffe_lite.tools.cards import card_of
    from caffe_lite.tools.forwarding import check_arrays_target, forward, save_arrays

    net = run.load(prototxt, caffemodel)
    if target is not None:
        files = [file for listed in inputs.values() for file in listed]
        check_arrays_target(target, [prototxt, caffemodel, preprocessing.mean_file, card_of(net).mean, *files])
    arrays = forward(net, inputs, preprocessing, blobs)
    if target is not None:
        save_arrays(target, arrays)
    if as_json:
        output.print_json({name: {"shape": a.shape} | ({} if target else {"values": a}) for name, a in arrays.items()})
        return
    rows = []
    for name, array in arrays.items():
        figures = (
            [f"{value:.6g}" for value in (array.min(), array.mean(dtype=float), array.max())] if array.size else []
        )
        rows.append([name, output.shape(array.shape), *figures])
    output.table(["Blob", "Shape", ">Least", ">Mean", ">Greatest"], rows)
