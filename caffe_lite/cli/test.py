"""`caffe-lite test`."""

from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.running import RunOptions

_VALUES_SHOWN = 100


@click.command("test")
@options.caffe_tool_options
@options.iterations_option
@options.state_options
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str | None,
    iterations: int,
    level: int,
    stages: tuple[str, ...],
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Score a model on its own data layers, as `caffe test` does."""
    from caffe_lite.layers.writer import WriterLayer
    from caffe_lite.tools.scoring import score

    if caffemodel is None:
        raise click.UsageError("a model needs its weights to be scored")
    net = run.load(prototxt, caffemodel, level=level, stages=stages)
    for layer in net.internals.wiring.layers:
        if isinstance(layer, WriterLayer):
            output.note(f"{layer.message_title()} writes nothing: only a script's own Net does")
    with progress("Testing", iterations) as advance:
        scores = score(net, iterations, advance)
    if as_json:
        return output.print_json(scores)
    output.say(f"Loss: {scores.loss:.6g}")
    for name, means in scores.outputs.items():
        values = ", ".join(f"{value:.6g}" for value in means.flat[:_VALUES_SHOWN])
        more = f" and {means.size - _VALUES_SHOWN:,} more, which --json gives" if means.size > _VALUES_SHOWN else ""
        output.say(f"{name} = {values}{more}")
