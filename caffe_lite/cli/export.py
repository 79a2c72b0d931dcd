"""`caffe-lite export`"""

from typing import Any

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress


@click.command()
@options.model_files(weights_required=False)
@click.option("-o", "--output", "path", type=click.Path(), required=True, metavar="FILE", help="The .onnx to write.")
@click.option("--cut", "cut_unsupported", is_flag=True, help="Leave out detections, and what ONNX cannot express.")
@click.option("--cut-before", metavar="LAYER", help="End the net before this layer.")
@click.option("--fixed-batch", is_flag=True, help="Keep the batch size of the inputs, and do not leave it free.")
@click.option("--free-size", is_flag=True, help="Leave the height and width of a fully convolutional net free.")
@click.option("--free-reshapes", is_flag=True, help="Let a Reshape that spells out the batch size follow the batch.")
@click.option("--tolerance", type=click.FloatRange(0), metavar="X", help="Of an output's range. [default: 0.001]")
@options.shape_option
@options.run_options
@options.json_option
def command(
    prototxt: str, caffemodel: str | None, fixed_batch: bool, shapes: Any, run: Any, as_json: bool, **job: Any
) -> None:
    """Convert a model to ONNX.

    The file is written only if ONNX Runtime gives the net's results from it.
    """
    from caffe_lite.formats.targets import ONNX, check_target
    from caffe_lite.tools.export import Inexpressible, export_onnx
    from caffe_lite.tools.running import reshape_inputs

    check_target(job["path"], ONNX, [prototxt, caffemodel])
    net = run.load(prototxt, caffemodel)
    reshape_inputs(net, shapes)
    try:
        with progress("Exporting", 3) as advance:
            result = export_onnx(net, free_batch=not fixed_batch, on_step=advance, **job)
    except Inexpressible as error:
        raise Inexpressible(error.layers, "--cut") from None
    for note in result.notes:
        output.note(output.plain(note))
    if as_json:
        return output.print_json(result)
    sides = ("input", result.inputs), ("output", result.outputs)
    rows = [(side, name, _shape(sizes)) for side, blobs in sides for name, sizes in blobs.items()]
    output.table(["", "blob", "shape"], rows)
    if result.left_out:
        output.say(f"Left out: {', '.join(result.left_out)}")
    batches = "".join(f" {word} {size}" for word, size in zip(("at batch", "and"), result.checked_batches))
    planes = ", ".join(f"{height}x{width}" for height, width in result.checked_sizes)
    checked = f"{batches}, on {planes}" if planes else batches
    output.say(f"Wrote {result.path}. ONNX Runtime agrees to {result.largest_error:.1e}{checked}.")


def _shape(sizes: list[int | str | None]) -> str:
    return " x ".join("?" if size is None else str(size) for size in sizes) or "scalar"
