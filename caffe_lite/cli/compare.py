"""`caffe-lite compare`."""

import dataclasses
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.errors import CaffeError

if TYPE_CHECKING:
    from caffe_lite.net import Net
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions, Shapes


@click.command("compare")
@options.model_files(weights_required=False)
@options.input_files
@options.against_option("The reference's flags. [default: the CPU, float32]")
@click.option("--tolerance", type=click.FloatRange(0), default=1e-4, help="Of a blob's largest value. [default: 1e-4]")
@options.shape_option
@options.preprocessing_options
@options.unapplied_run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str | None,
    inputs: dict[str | None, list[str]],
    against: list[str] | None,
    tolerance: float,
    shapes: "Shapes",
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Run a net two ways, and find the first layer where they part.

    One way is what the flags say, or OpenCL if they say nothing; the other is --against.
    The input is FILES, or noise. The status is 1 if the two part.
    """
    from caffe_lite.tools.answers.feeding import feed, noise_for, read_inputs
    from caffe_lite.tools.comparison import compare
    from caffe_lite.tools.running import reshape_inputs

    def fill(net: "Net") -> None:
        reshape_inputs(net, shapes)
        given = read_inputs(net, inputs, preprocessing)
        feed(net, noise_for(net, {name: values.shape for name, values in given.items()}) | given)

    reference = _reference(against or [])
    if not (run.places_layers or run.narrows_the_cpu or against):
        run = dataclasses.replace(run, mode="gpu")
    result = compare(prototxt, caffemodel, run, reference, feed=fill, tolerance=tolerance)
    if result.same_settings:
        raise CaffeError("there is nothing to compare: both runs had the same sides, precision and threads")
    if as_json:
        output.print_json(result)
    else:
        rows = [
            (name, row.blob, row.backend, row.reference_backend, f"{row.error:.1e}", "<- first" * (row is result.first))
            for name, row in [*((r.layer, r) for r in result.layers), *(("(whole pass)", r) for r in result.outputs)]
        ]
        output.table(["Layer", "Blob", "Side", "Against", ">Error", ""], rows)
    if first := result.first:
        raise CaffeError(f'they part at layer "{first.layer}" ({first.type}): {first.error:.1e} is above {tolerance:g}')
    if not as_json:
        output.say(f"They agree within {tolerance:g} everywhere.")


def _reference(flags: list[str]) -> "RunOptions":
    given = options.parse_against(flags, options.unapplied_run_options)["run"]
    reference: RunOptions = dataclasses.replace(
        given,
        mode=given.mode if given.places_layers else "cpu",
        precision=given.precision or "float32",
    )
    return reference
