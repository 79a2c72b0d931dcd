"""`caffe-lite demo`."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from caffe_lite import demo
from caffe_lite.cli import options, output
from caffe_lite.cli.time import show_layers
from caffe_lite.errors import CaffeError

if TYPE_CHECKING:
    from caffe_lite.tools.demonstration import Showing
    from caffe_lite.tools.running import RunOptions


@click.command("demo")
@options.unapplied_run_options
@options.json_option
def command(run: "RunOptions", as_json: bool) -> None:
    """Read handwritten digits with a bundled model, on each side.

    Runs on the CPU and, if there is a device, on OpenCL and with convolutions bypassed.
    Given a flag that places layers, it runs once, as the flag says.
    """
    from caffe_lite.tools.demonstration import demonstrate

    if not as_json:
        output.say(f"A small net that reads {demo.HELD_OUT_ACCURACY:.1%} of {demo.HELD_OUT_COUNT:,} held-out digits.")
        output.say(f"Images: {demo.CREDIT}.")
    showings = {}
    for title, flags in _rounds(run):
        showings[title] = showing = demonstrate(flags)
        if not as_json:
            _show(title, showing)
    if as_json:
        output.print_json(
            [
                {"title": title, "correct": s.correct, "guesses": s.guesses, "profile": s.timing.profile.to_dict()}
                for title, s in showings.items()
            ]
        )
    else:
        output.say()
        output.say("Next, with a model of your own: caffe-lite inspect deploy.prototxt weights.caffemodel")
    if any(showing.correct < len(demo.IMAGES) for showing in showings.values()):
        raise CaffeError("some digits were misread, which is a fault of caffe_lite or of the OpenCL driver")


def _rounds(run: "RunOptions") -> Iterator[tuple[str, "RunOptions"]]:
    if run.places_layers:
        yield "With the flags given", run
        return
    yield "On the CPU", dataclasses.replace(run, mode="cpu")
    from caffe_lite.acl.opencl.devices import why_no_device

    if reason := why_no_device():
        output.note(f"\nThe OpenCL rounds are left out: {reason}")
        return
    on_device = dataclasses.replace(run, mode="gpu", schedule="off")
    yield "On OpenCL (--mode gpu)", dataclasses.replace(on_device, bypass=0)
    yield "On OpenCL, with convolutions bypassed (--bypass conv)", dataclasses.replace(on_device, bypass="conv")


def _show(title: str, showing: "Showing") -> None:
    output.say()
    output.say(title, bold=True)
    rows: list[list[object]] = [
        ["Read as", *(guess.number for guess in showing.guesses)],
        ["Score", *(f"{guess.score:.2f}" for guess in showing.guesses)],
    ]
    output.table(["Image of", *(f">{digit}" for digit in range(len(demo.IMAGES)))], rows)
    output.say()
    show_layers(showing.timing.profile)
    device = f", with {showing.timing.profile.device}" if showing.timing.profile.device else ""
    time = output.milliseconds(showing.timing.median_seconds)
    output.say(f"{showing.correct} of {len(demo.IMAGES)} right, in {time} ms an image{device}")
