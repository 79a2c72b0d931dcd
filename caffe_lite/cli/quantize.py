"""`caffe-lite quantize`."""

import dataclasses
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.quantizing import Quantized
    from caffe_lite.tools.running import RunOptions


@click.command("quantize")
@options.model_files()
@options.input_files
@click.option("-o", "--output", "path", type=click.Path(), default="placement.json", show_default=True, metavar="FILE")
@click.option("--tolerance", type=click.FloatRange(0), default=0.05, help="Each output's error. [default: 0.05]")
@click.option("--most-files", type=click.IntRange(1), default=200, metavar="N", help="Files to use. [default: 200]")
@options.preprocessing_options
@options.unapplied_run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    inputs: dict[str | None, list[str]],
    path: str,
    tolerance: float,
    most_files: int,
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Find the layers that int8 speeds up, and save the placement.

    FILES are the samples: images, .npy files or folders, like those that the model will meet.
    Give the placement to other commands with --placement, or to `net.load_placement`.
    """
    from caffe_lite.formats.targets import PLACEMENT, check_target
    from caffe_lite.tools.answers.feeding import feed, read_inputs
    from caffe_lite.tools.quantizing import quantize
    from caffe_lite.tools.running import input_name

    if run.places_layers and run.mode != "cpu":
        raise click.UsageError("int8 runs on the CPU, so quantize takes no flag that places layers")
    check_target(path, PLACEMENT, [prototxt, caffemodel, *(file for files in inputs.values() for file in files)])
    with dataclasses.replace(run, mode="cpu").applied():
        net = run.load(prototxt, caffemodel)
        samples = inputs.pop(None, []) + inputs.pop(input_name(net), [])
        if not samples:
            raise click.UsageError("there are no samples: give some images, .npy files or a folder of them")
        feed(net, read_inputs(net, inputs, preprocessing))
        result = quantize(net, samples, preprocessing, tolerance=tolerance, most_files=most_files)
        net.save_placement(path)
    if as_json:
        output.print_json({"file": path, **result.report.to_dict(), "agreements": result.agreements})
    else:
        _show(result)
        output.say(f"Saved in {path}; give it to --placement.")


def _show(result: "Quantized") -> None:
    report = result.report
    output.table(["Layer", "Precision", ">Error", ">Gain ms", "Reason"], report.rows()[1:])
    output.say()
    for line in report.totals():
        output.say(line)
    for blob, kind, same, answers in result.agreements:
        if answers:
            percent = 1000 * same // answers / 10  # rounded down, so that 100 means all
            output.say(f'In "{blob}", {same:,} of {answers:,} {kind} agree with float32 ({percent}%).')
        else:
            output.say(f'In "{blob}", neither precision finds any {kind} in the samples.')
