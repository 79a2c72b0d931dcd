"""`caffe-lite time`."""

import dataclasses
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.plan.profile import Profile
    from caffe_lite.tools.running import RunOptions, Shapes

_NAMES_SHOWN = 4


@click.command("time")
@options.caffe_tool_options
@options.iterations_option
@options.shape_option
@options.phase_option
@options.state_options
@click.option("--sort", type=click.Choice(["net", "time"]), default="net", help="The layers' order. [default: net]")
@click.option("--trace", type=click.Path(), metavar="FILE", help="Write a trace for Perfetto or chrome://tracing.")
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str | None,
    iterations: int,
    shapes: "Shapes",
    phase: int,
    level: int,
    stages: tuple[str, ...],
    sort: str,
    trace: str | None,
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Time a net's forward pass, whole and layer by layer.

    The inputs are noise. Without a caffemodel the weights come from the fillers.
    """
    from caffe_lite.formats.targets import TRACE, check_target
    from caffe_lite.tools.answers.feeding import feed_noise
    from caffe_lite.tools.running import reshape_inputs
    from caffe_lite.tools.timing import time_net

    if trace is not None:
        check_target(trace, TRACE, [prototxt, caffemodel, run.placement])
    net = run.load(prototxt, caffemodel, phase, level, stages)
    reshape_inputs(net, shapes)
    feed_noise(net)
    with progress("Timing", iterations + 1) as advance:
        timing = time_net(net, iterations, advance)
    if trace is not None:
        timing.profile.save_trace(trace)
    if timing.precision != timing.profile.asked_precision:
        output.note(f"{timing.profile.asked_precision} was asked for, but no layer of this net runs in it on its side")
    inputs = {name: net.blobs[name].shape for name in net.inputs}
    profile = timing.profile
    if sort == "time":
        profile = dataclasses.replace(profile, layers=sorted(profile.layers, key=lambda layer: -layer.seconds))
    if as_json:
        return output.print_json(timing._asdict() | {"inputs": inputs, "profile": profile.to_dict()})
    show_layers(profile)
    median, mean, least = map(output.milliseconds, (timing.median_seconds, timing.mean_seconds, timing.least_seconds))
    output.say()
    if inputs:
        output.say("Input: " + ", ".join(f"{name} {output.shape(shape)}" for name, shape in inputs.items()))
    output.say(f"Forward pass: {median} ms, the median of {iterations} (mean {mean}, least {least})")
    device = f", and {timing.profile.device}" if timing.profile.device else ""
    output.say(f"In {timing.precision}, on {timing.threads} CPU thread(s){device}")
    if timing.profile.device:
        output.say(f"Copies between the sides: {output.milliseconds(timing.profile.copy_seconds)} ms")


def show_layers(profile: "Profile") -> None:
    """A row for each layer that does work. One that was fused has its time in the layer that took it in."""
    layers = [layer for layer in profile.layers if layer.type not in ("Input", "Split")]
    total = sum(layer.seconds for layer in profile.layers) or 1
    headers = ["Layer", "Type", "Side", ">ms", ">%", ">GFLOP/s", "How"]
    rows = [
        (
            layer.name,
            layer.type,
            layer.backend,
            output.milliseconds(layer.seconds) if layer.algorithm else "",
            f"{100 * layer.seconds / total:.0f}" if layer.algorithm else "",
            f"{layer.gflops:.1f}" if layer.gflops else "",
            layer.algorithm if layer.fused_into is None else f"in {layer.fused_into}",
        )
        for layer in layers
    ]
    output.table(headers, rows)
    bypassed: dict[str, list[str]] = {}
    for layer in layers:
        if layer.backend == "cpu" and profile.device:
            bypassed.setdefault(layer.reason, []).append(layer.name)
    for reason, names in bypassed.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        output.say(f"On the CPU, {', '.join(names[:_NAMES_SHOWN])}{more}: {reason}")
