"""`caffe-lite tune`"""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from caffe_lite.cli import options, output


@click.command()
@options.model_files(weights_required=False)
@click.option("-o", "--output", "path", type=click.Path(), default="placement.json", show_default=True, metavar="FILE")
@options.shape_option
@options.run_options
@options.json_option
def command(prototxt: str, caffemodel: str | None, path: str, shapes: Any, run: Any, as_json: bool) -> None:
    """Measure each layer's faster side, and save the placement.

    Give the file to other commands with --placement, or to `net.load_placement`.
    Layers that --bypass or --bypass-layers name stay on the CPU.
    """
    from caffe_lite.formats.targets import PLACEMENT, check_target
    from caffe_lite.tools.running import reshape_inputs
    from caffe_lite.tools.tuning import tune

    if run.mode == "cpu" or run.placement or run.schedule not in (None, "auto"):
        raise click.UsageError("tune measures both sides, so it takes no --mode cpu, --placement or other --schedule")
    check_target(path, PLACEMENT, [prototxt, caffemodel])
    net = run.load(prototxt, caffemodel)
    reshape_inputs(net, shapes)
    result = tune(net, path)
    if as_json:
        output.print_json({"file": path, "device": result.device, "layers": result.layers})
        return
    output.table(["layer", "side", "precision", "reason"], _rows(result.layers))
    accelerated = sum(placement.backend == "opencl" for placement in result.layers.values())
    output.say(f"{accelerated} of {len(result.layers)} layers on {result.device}; saved in {path}")


def _rows(placements: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """Layers that were measured together share the times of the whole, which only the first of them shows."""
    first_with: dict[str, str] = {}
    for name, (side, reason, precision) in placements.items():
        first = first_with.setdefault(reason, name)
        yield name, side, precision, f"with {first}" if first != name and reason.startswith("measured") else reason
