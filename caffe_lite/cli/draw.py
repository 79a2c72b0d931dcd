"""`caffe-lite draw`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.errors import CaffeError, PythonLayerRefused
from caffe_lite.support.imports import import_extra

if TYPE_CHECKING:
    from caffe_lite.tools.running import RunOptions, Shapes

_TIMED_PASSES = 5


@click.command("draw")
@options.model_files(weights_required=False)
@click.option(
    "--output", "-o", "target", type=click.Path(), required=True, metavar="FILE", help="A .svg, .png or .dot."
)
@click.option(
    "--rankdir", type=click.Choice(["TB", "LR", "BT", "RL"]), default="TB", help="The direction. [default: TB]"
)
@click.option("--no-run", is_flag=True, help="Draw the structure alone: run nothing, and import no Python layer.")
@options.shape_option
@options.phase_option
@options.run_options
def command(
    prototxt: str,
    caffemodel: str | None,
    target: str,
    rankdir: str,
    no_run: bool,
    shapes: "Shapes",
    phase: int,
    run: "RunOptions",
) -> None:
    """Draw a net, coloured by side and shaded by time.

    The net is run on noise to time it. One that does not run is drawn in grey.
    """
    from caffe_lite.draw import write_graph
    from caffe_lite.formats.targets import PICTURE, check_target
    from caffe_lite.tools.answers.feeding import feed_noise
    from caffe_lite.tools.drawing import layer_graph
    from caffe_lite.tools.inspection import inspect_model
    from caffe_lite.tools.running import reshape_inputs

    import_extra("pydot", "draw")  # these two before the slow part
    check_target(target, PICTURE, [prototxt, caffemodel])
    may_import, profile = run.allow_python_layers and not no_run, None
    report = inspect_model(
        prototxt, phase=phase, shapes=shapes, allow_python_layers=may_import, run=_with_card_only(run, caffemodel)
    )
    if not report.layers:
        raise CaffeError(report.problems[-1] if report.problems else f"{prototxt}: no layer belongs to this phase")
    if not no_run:
        try:
            net = run.load(prototxt, caffemodel, phase)
            reshape_inputs(net, shapes)
            feed_noise(net)
            profile = net.profile(_TIMED_PASSES)
        except CaffeError as error:
            advice = f"; {options.PYTHON_LAYERS_ADVICE}" if isinstance(error, PythonLayerRefused) else ""
            output.note(f"Warning: drawn without sides and times, since the net does not run: {error}{advice}")
    write_graph(layer_graph(report.layers, profile, title=report.name, rankdir=rankdir), target)
    output.say(f"Wrote {target}")


def _with_card_only(run: "RunOptions", caffemodel: str | None) -> "RunOptions":
    """The drawing has the card's size, but needs neither the weights nor a device."""
    from caffe_lite.tools.running import RunOptions

    file = run.card_file(caffemodel)
    return RunOptions(card=file.path if file and file.read() is not None else False)
