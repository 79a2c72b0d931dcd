"""`caffe-lite inspect`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from caffe_lite.cli import options, output
from caffe_lite.errors import CaffeError

if TYPE_CHECKING:
    from caffe_lite.tools.inventory.summaries import Inspection, LayerSummary
    from caffe_lite.tools.running import RunOptions


@click.command("inspect")
@options.model_files(weights_required=False)
@options.shape_option
@options.phase_option
@options.unapplied_run_options
@options.json_option
def command(prototxt: str, caffemodel: str | None, run: "RunOptions", as_json: bool, **settings: Any) -> None:
    """List a model's layers, and every reason why it would not load.

    Shows shapes, parameters, FLOPs, memory and the fork of Caffe that the model comes from, and runs nothing.
    With the flags for running a net, it adds each layer's side and precision, and the copies between the sides.
    The status is 1 if the model would not load. Given a caffemodel alone, it lists the layers and their weights.
    """
    from caffe_lite.tools.inspection import inspect_model
    from caffe_lite.tools.inventory.lone_weights import holds_weights

    report = inspect_model(prototxt, caffemodel, allow_python_layers=run.allow_python_layers, run=run, **settings)
    if as_json:
        output.print_json(report)
    else:
        if report.layers:
            is_placed = run.places_layers or run.precision is not None or any(map(_is_moved, report.layers))
            with_places = is_placed and report.layers[0].side is not None
            _show_layers(report, os.path.isfile(prototxt) and holds_weights(prototxt), with_places)
            _show_totals(report)
            if with_places:
                _show_copies(report)
        for kind, messages in ("Note", report.notes), ("Problem", report.problems):
            for message in messages:
                output.say(f"{kind}: {message}")
    if report.problems:
        raise CaffeError(f"{prototxt} would not load: {len(report.problems)} problem(s)")


def _is_moved(layer: "LayerSummary") -> bool:
    """As a variable can have it."""
    return layer.side == "opencl" or layer.precision not in (None, "float32")


def _shapes(shapes: Sequence[Sequence[int]] | None) -> str:
    return "?" if shapes is None else ", ".join(map(output.shape, shapes))


def _show_layers(report: "Inspection", with_weights: bool, with_places: bool) -> None:
    layers = report.layers
    columns = {
        "Layer": [layer.name for layer in layers],
        "Type": [layer.type for layer in layers],
        "Output": [_shapes(layer.shapes) for layer in layers],
        "Weights": [_shapes(layer.parameter_shapes) for layer in layers],
        ">Parameters": [f"{layer.parameters:,}" if layer.parameters else "" for layer in layers],
        ">FLOPs": [output.quantity(layer.flops) if layer.flops else "" for layer in layers],
    }
    if with_places:
        columns["Side"] = [str(layer.side) for layer in layers]
        columns["Precision"] = [str(layer.precision) for layer in layers]
        columns["Reason"] = [str(layer.reason) for layer in layers]
    if not with_weights:
        del columns["Weights"]
    if report.is_weights_alone:
        del columns["Output"], columns[">FLOPs"]
    output.table(list(columns), zip(*columns.values()))
    output.say()


def _show_totals(report: "Inspection") -> None:
    at_least = "at least " * any(layer.shapes is None for layer in report.layers)
    forks = "; ".join(f"{fork} ({', '.join(signs)})" for fork, signs in report.forks.items())
    inputs, outputs = (
        ", ".join(f"{name} {output.shape(shape)}" for name, shape in blobs.items()) or "none"
        for blobs in (report.inputs, report.outputs)
    )
    weights, blobs = (output.quantity(size, "B") for size in (report.parameter_bytes, report.blob_bytes))
    facts = {
        "Net": f"{report.name or 'unnamed'}, {len(report.layers)} layers, in the {report.format} format",
        "Written for": forks or ("any Caffe" if report.format == "HDF5" else "BVLC Caffe"),
        "Inputs": inputs,
        "Outputs": outputs,
        "Parameters": f"{at_least}{report.parameters:,}",
        "FLOPs": f"{at_least}{output.quantity(report.flops)} a pass",
        "Memory": f"{at_least}{weights} of weights, and {blobs} of blobs if all are read",
        "Card": report.card or "none; caffe-lite probe makes one",
    }
    if report.is_weights_alone:
        facts = {"Net": facts["Net"], "Written for": facts["Written for"], "Parameters": f"{report.parameters:,}"}
    for name, fact in facts.items():
        output.say(f"{name + ':':13}{fact}")


def _show_copies(report: "Inspection") -> None:
    total = output.quantity(sum(copy.bytes for copy in report.copies), "B")
    output.say(f"{'Copies:':13}{len(report.copies)} between the sides, {total} a pass")
    for copy in report.copies:
        output.say(f"{'':13}{output.quantity(copy.bytes, 'B')} to {copy.to}, at {copy.layer}")
