"""Arguments and options that several commands share."""

import functools
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from caffe_lite.core import dtypes
from caffe_lite.support.numbers import parse_numbers

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

encoding_option = click.option("--encoding", metavar="NAME", help="Of the list, such as cp1251. [default: a guess]")
iterations_option = click.option(
    "--iterations", "-iterations", type=click.IntRange(1), default=50, metavar="N", help="Passes. [default: 50]"
)
phase_option = click.option(
    "--phase",
    "-phase",
    type=click.Choice(["TRAIN", "TEST"], case_sensitive=False),
    default="TEST",
    callback=lambda context, option, name: int(name == "TEST"),  # as the schema numbers them
    help="Which layers to include. [default: TEST]",
)


def _search_working_folder(context: click.Context, option: click.Parameter, is_allowed: bool) -> bool:
    """A model's Python layers often lie beside it."""
    if is_allowed and os.getcwd() not in sys.path:
        folder = os.getcwd()
        sys.path.append(folder)
        context.call_on_close(lambda: sys.path.remove(folder))
    return is_allowed


PYTHON_LAYERS_ADVICE = "if you trust that code, give --allow-python-layers"
allow_python_layers_option = click.option(
    "--allow-python-layers",
    is_flag=True,
    callback=_search_working_folder,
    help="Import and run the modules that Python layers name.",
)


def decorated(function: Command, decorators: Sequence[Decorator]) -> Command:
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def model_files(*, weights_required: bool = True) -> Decorator:
    """The first two arguments, `prototxt` and `caffemodel`."""
    arguments = [
        click.argument("prototxt", type=click.Path()),
        click.argument("caffemodel", type=click.Path(), required=weights_required),
    ]
    return lambda function: decorated(function, arguments)


def label_options(function: Command) -> Command:
    """`--labels` and its `--encoding`. The command gets both as `labels`."""

    @functools.wraps(function)
    def wrapper(*, labels: str | None, encoding: str | None, **rest: Any) -> Any:
        from caffe_lite.tools.answers.naming import LabelFlags

        return function(labels=LabelFlags(labels, encoding), **rest)

    file = click.option("--labels", type=click.Path(), metavar="FILE", help="The classes' names. [default: the card's]")
    return decorated(wrapper, [file, encoding_option])


images_option = click.option(
    "--images",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="Where the labelled pictures are. [default: near their labels]",
)


def caffe_tool_options(function: Command) -> Command:
    """Like `model_files`, but also in the spellings of the `caffe` tool. Goes above `run_options`."""

    @functools.wraps(function)
    def wrapper(*, files: Sequence[str], model: str | None, weights: str | None, gpu: str | None, **rest: Any) -> Any:
        unnamed = list(files)
        model, weights = (named or (unnamed.pop(0) if unnamed else None) for named in (model, weights))
        if model is None or unnamed:
            raise click.UsageError("expected one prototxt and at most one caffemodel")
        if gpu:  # of a list of devices, the `caffe` tool too runs a net on the first
            rest["device"] = "0" if gpu == "all" else gpu.split(",")[0]
        return function(prototxt=model, caffemodel=weights, **rest)

    spellings = [
        click.argument("files", nargs=-1, type=click.Path(), metavar="PROTOTXT [CAFFEMODEL]"),
        click.option("--model", "-model", type=click.Path(), help="The prototxt, in place of the argument."),
        click.option("--weights", "-weights", type=click.Path(), help="The caffemodel, in place of the argument."),
        click.option("--gpu", "-gpu", metavar="INDEX", help="The same as --device."),
    ]
    return decorated(wrapper, spellings)


def state_options(function: Command) -> Command:
    """`level` and `stages`, which a net's include and exclude rules look at."""
    level = click.option("--level", "-level", default=0, metavar="N", help="The level, for the layers' rules.")
    stages = click.option(
        "--stage",
        "-stage",
        "stages",
        multiple=True,
        callback=lambda context, option, values: names(values),
        metavar="NAMES",
        help="The stages, for the layers' rules.",
    )
    return decorated(function, [level, stages])


def input_files(function: Command) -> Command:
    """The remaining arguments and `--input`. The command gets `inputs`: files by input, with None for the first."""

    @functools.wraps(function)
    def wrapper(*, files: Sequence[str], named_files: Sequence[str], **rest: Any) -> Any:
        inputs: dict[str | None, list[str]] = {None: list(files)} if files else {}
        for pair in named_files:
            name, _, file = pair.partition("=")
            if not name or not file:
                raise click.UsageError(f'--input takes NAME=FILE, found "{pair}"')
            inputs.setdefault(name, []).append(file)
        return function(inputs=inputs, **rest)

    named = click.option("--input", "named_files", multiple=True, metavar="NAME=FILE", help="Feed the input so named.")
    return decorated(wrapper, [click.argument("files", nargs=-1, type=click.Path()), named])


def size(text: str) -> tuple[int, int]:
    """Height and width, from "224" or "480x640"."""
    sizes = dimensions(text)
    if len(sizes) > 2:
        raise click.BadParameter(f'expected a size such as 224 or 480x640, found "{text}"')
    return sizes[0], sizes[-1]


def dimensions(text: str) -> tuple[int, ...]:
    parts = text.lower().replace(",", "x").split("x")
    if not all(part.strip().isdecimal() and int(part) > 0 for part in parts):
        raise click.BadParameter(f'expected whole numbers above 0 with an "x" between them, found "{text}"')
    return tuple(map(int, parts))


def numbers(text: str) -> tuple[float, ...]:
    try:
        return parse_numbers(text)
    except ValueError:
        raise click.BadParameter(f'expected numbers such as 0.5, 1/255 or 104,117,123, found "{text}"') from None


def _mean(text: str) -> tuple[float, ...] | str:
    try:
        return numbers(text)
    except click.BadParameter:
        return text


def _scale(text: str) -> tuple[float, ...] | str:
    return text if text == "picture" else numbers(text)


def _crop(text: str) -> tuple[int, ...]:
    edges = text.split(",")
    if len(edges) != 4 or not all(edge.strip().isdecimal() for edge in edges):
        raise click.BadParameter(f'expected a left, a top, a right and a bottom such as 0,20,100,120, found "{text}"')
    return tuple(map(int, edges))


def names(values: Iterable[str]) -> tuple[str, ...]:
    """The values of an option that can be repeated or given a list between commas."""
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


def _named_shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name or None, dimensions(sizes)


# Passes `shapes`, for tools.running.reshape_inputs.
shape_option = click.option(
    "--shape",
    "shapes",
    type=_named_shape,
    multiple=True,
    callback=lambda context, option, pairs: dict(pairs),
    metavar="[INPUT=]NxCxHxW",
    help="Give an input another shape. Can be repeated.",
)

_RUN_OPTIONS = [
    click.option("--mode", type=click.Choice(["cpu", "gpu"]), help="gpu means OpenCL. The next five imply it."),
    click.option("--device", metavar="INDEX|NAME", help="The OpenCL device, as `caffe-lite devices` lists them."),
    click.option("--bypass", metavar="MASK|CLASSES", help="Keep these classes of layers on the CPU: 0x14c or conv,fc."),
    click.option("--bypass-layers", multiple=True, metavar="GLOBS", help="Keep the layers so named on the CPU."),
    click.option("--accelerate-layers", multiple=True, metavar="GLOBS", help="Run only the layers so named on OpenCL."),
    click.option("--schedule", type=click.Choice(["off", "fixed", "auto"]), help="Choose sides by rules or by timing."),
    click.option("--placement", type=click.Path(), metavar="FILE", help="As `tune` or `quantize` saved it."),
    click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="CPU threads. [default: one a core]"),
    click.option("--precision", type=click.Choice(list(dtypes.BYTES)), help="[default: float32]"),
    click.option("--no-python-layers", is_flag=True, help="Refuse Python layers, whatever else allows them."),
]
_CARD_OPTIONS = [
    click.option("--card", type=click.Path(), metavar="FILE", help="[default: NAME.card.json, beside the weights]"),
    click.option("--no-card", is_flag=True, help="Use no card."),
]


def unapplied_run_options(function: Command) -> Command:
    """The flags of every command that runs a net. It gets them as `run`, a RunOptions."""
    return decorated(function, [allow_python_layers_option, *_CARD_OPTIONS, script_run_options])


def script_run_options(function: Command) -> Command:
    """The same for `run`, whose script imports Python layers unasked, as it would under pycaffe."""

    @functools.wraps(function)
    def wrapper(*, no_python_layers: bool, allow_python_layers: bool = True, **rest: Any) -> Any:
        from caffe_lite.tools.running import RunOptions

        flags = ("mode", "device", "bypass", "schedule", "placement", "threads", "precision")
        given = {name: rest.pop(name) for name in flags}
        given |= {name: names(rest.pop(name)) for name in ("bypass_layers", "accelerate_layers")}
        card = rest.pop("card", None)
        given["card"] = False if rest.pop("no_card", False) else card
        run = RunOptions(**given, allow_python_layers=allow_python_layers and not no_python_layers)
        return function(run=run, **rest)

    return decorated(wrapper, _RUN_OPTIONS)


def run_options(function: Command) -> Command:
    """The same flags, which also hold for as long as the command runs."""

    @functools.wraps(function)
    def wrapper(*, run: Any, **rest: Any) -> Any:
        with run.applied():
            return function(run=run, **rest)

    return unapplied_run_options(wrapper)


_PIXEL_OPTIONS = [
    click.option(
        "--mean",
        type=_mean,
        metavar="VALUES|FILE",
        help="Subtract: 104,117,123, a .npy, a .binaryproto, or picture for its own. [default: the model's, or 0]",
    ),
    click.option(
        "--scale",
        type=_scale,
        metavar="VALUES",
        help="Then multiply: 0.017, 1/255, or picture for 1 / its deviation. [default: the model's, or 1]",
    ),
    click.option(
        "--channels",
        type=click.Choice(["bgr", "rgb", "gray"], case_sensitive=False),
        help="The order of the channels, and of --mean and --scale. [default: bgr, or gray for one channel]",
    ),
    click.option("--crop", type=_crop, metavar="L,T,R,B", help="The part of each image to use, in its own pixels."),
    click.option("--transpose/--no-transpose", default=None, help="Swap height and width, as MATLAB's models need."),
]
_SIZE_OPTIONS = [
    click.option("--size", type=size, metavar="N|HxW", help="The size that the net is given. [default: its own]"),
    click.option("--resize", type=click.IntRange(1), metavar="N", help="Make the short side N, then crop the centre."),
    click.option(
        "--interpolation", type=click.Choice(["bilinear", "area", "bicubic", "nearest"]), help="[default: bilinear]"
    ),
]


def pixel_options(function: Command) -> Command:
    """The flags that turn a pixel into values. The command gets them as `preprocessing`."""

    @functools.wraps(function)
    def wrapper(**rest: Any) -> Any:
        from caffe_lite.tools.preprocessing import PARTS, Preprocessing

        given = {name: rest.pop(name, None) for name in PARTS}
        return function(preprocessing=Preprocessing(**given), **rest)

    return decorated(wrapper, _PIXEL_OPTIONS)


def preprocessing_options(function: Command) -> Command:
    """The same, and those that bring an image to the input's size."""
    return decorated(function, [pixel_options, *_SIZE_OPTIONS])


def against_option(described: str) -> Decorator:
    """The command gets `against`, for `parse_against`."""
    return click.option("--against", type=shlex.split, metavar="'FLAGS'", help=described)


def parse_against(flags: list[str], *options: Decorator) -> dict[str, Any]:
    """What these options would give a command for those flags."""
    command = click.command("against", add_help_option=False)(decorated(lambda **given: given, options))
    try:
        return command.main(flags, standalone_mode=False)
    except click.UsageError as error:
        raise click.UsageError(f"in --against: {error.format_message()}") from None
