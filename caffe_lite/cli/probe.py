"""`caffe-lite probe`."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output

if TYPE_CHECKING:
    from caffe_lite.tools.answers.naming import LabelFlags
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions

_LONGEST_VALUE = 40


@click.command("probe")
@options.model_files()
@click.argument("pictures", nargs=-1, type=click.Path())
@click.option("--save", is_flag=True, help="Write what is known into the model's card.")
@options.images_option
@options.label_options
@options.preprocessing_options
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    pictures: Sequence[str],
    save: bool,
    images: str | None,
    labels: "LabelFlags",
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Find how a model wants its pictures, and show the evidence.

    PICTURES are images or folders like those that the model is for. Labelled ones, as `evaluate` takes them, tell most.
    Flags are taken as known.
    """
    import msgspec

    from caffe_lite.tools.probing import probe

    is_new = save and run.card and not os.path.lexists(run.card)
    net = (dataclasses.replace(run, card=False) if is_new else run).load(prototxt, caffemodel)
    result = probe(
        net,
        pictures,
        preprocessing,
        labels=labels,
        images=images,
        encoding=labels.encoding,
        prototxt=prototxt,
        save=save and (run.card or True),
    )
    for note in result.notes:
        output.note(output.plain(note))
    unknown = [key for key, finding in result.findings.items() if finding.value is None]
    if as_json:
        findings = {
            key: {"value": msgspec.to_builtins(v), "evidence": why} for key, (v, why) in result.findings.items()
        }
        return output.print_json({**findings, "unknown": unknown, "saved": result.saved})
    output.table(
        ["Key", "Value", "Evidence"], [(key, _shown(key, v), why) for key, (v, why) in result.findings.items()]
    )
    output.say()
    if unknown:
        output.say(f"Still unknown: {', '.join(unknown)}.")
    output.say(f"Saved in {result.saved}." if result.saved else "--save writes what is known into the model's card.")


def _shown(key: str, value: object) -> str:
    """As the flag takes it."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ("x" if key == "size" else ",").join(_shown(key, each) for each in value)[:_LONGEST_VALUE]
    if isinstance(value, float):
        inverse = f"{1 / value:g}" if value else ""
        return f"1/{inverse}" if key == "scale" and 0 < value < 0.1 and len(inverse) <= len("127.5") else f"{value:g}"
    return os.path.basename(value) if isinstance(value, str) else str(getattr(value, "kind", value))
