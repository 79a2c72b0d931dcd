"""`caffe-lite evaluate`."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from caffe_lite.cli import options, output
from caffe_lite.errors import CaffeError

if TYPE_CHECKING:
    from caffe_lite.tools.answers.naming import LabelFlags
    from caffe_lite.tools.evaluation import Against, Evaluation
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions

_TITLES = {
    "top1": "Top-1",
    "top5": "Top-5",
    "map": "mAP, at IoU 0.5 to 0.95",
    "map50": "mAP, at IoU 0.5",
    "map75": "mAP, at IoU 0.75",
    "miou": "Mean IoU",
    "pixel_accuracy": "Pixels right",
}
_CLASS_HEADERS = {"classes": (">Pictures", ">Right"), "boxes": (">Boxes", ">AP"), "pixels": (">Pixels", ">IoU")}
_MOST_ROWS = 20


@click.command("evaluate")
@options.model_files()
@click.argument("data", type=click.Path())
@click.option("--output", "-o", "picture", type=click.Path(), metavar="PICTURE", help="Draw the confusions.")
@options.against_option("Score again with these flags, such as --placement FILE, and list where the two part.")
@options.images_option
@options.label_options
@click.option("--blob", metavar="NAME", help="The blob that holds the scores or the map. [default: the output]")
@click.option("--ignore", type=int, metavar="N", help="A class of the label maps that does not count, as 255 does not.")
@options.preprocessing_options
@options.unapplied_run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    data: str,
    against: list[str] | None,
    labels: "LabelFlags",
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
    **settings: Any,
) -> None:
    """Score a classifier, a detector or a segmenter on labelled pictures.

    DATA is a folder with a folder for each class, or Caffe's list of paths and classes; VOC's folder or COCO's .json;
    or a folder with images/ and labels/, or a list of such pairs.
    """
    from caffe_lite.tools.evaluation import evaluate

    net = run.load(prototxt, caffemodel)
    other = None if against is None else _other_run(against, prototxt, caffemodel, preprocessing, run)
    result = evaluate(
        net, data, preprocessing, labels=labels, encoding=labels.encoding, run=run, against=other, **settings
    )
    if as_json:
        output.print_json(_as_record(result))
    else:
        _show(result, against)
    if result.unreadable:
        raise CaffeError(f"{result.unreadable:,} of {result.pictures + result.unreadable:,} pictures were left out")


def _other_run(
    flags: list[str], prototxt: str, caffemodel: str, preprocessing: "Preprocessing", run: "RunOptions"
) -> "Against":
    """It has the first run's preprocessing and card where its flags give none, but only its own flags for running."""
    from caffe_lite.tools.evaluation import Against

    given = options.parse_against(flags, options.preprocessing_options, options.unapplied_run_options)
    card = run.card if given["run"].card is None else given["run"].card
    own = dataclasses.replace(given["run"], card=card, allow_python_layers=run.allow_python_layers)
    return Against(own.load(prototxt, caffemodel), preprocessing.with_parts(**given["preprocessing"].given), own)


def _as_record(result: "Evaluation") -> dict[str, Any]:
    record = {"kind": result.kind, "pictures": result.pictures, "unreadable": result.unreadable, **result.scores}
    record |= {"classes": result.classes, "confusions": result.confusions}
    if result.against:
        record |= {"against": _as_record(result.against), "parted_count": result.parted_count, "parted": result.parted}
    return record


def _show(result: "Evaluation", against: list[str] | None) -> None:
    worst = sorted(sorted(result.classes, key=lambda each: each.score)[:_MOST_ROWS])
    rows = [[label or number, f"{total:,}", f"{score:.1%}"] for number, label, total, score in worst]
    output.table(["Class", *_CLASS_HEADERS[result.kind]], rows)
    if len(worst) < len(result.classes):
        output.say(f"These are the worst {len(worst)} of {len(result.classes):,} classes; --json has them all.")
    output.say()
    runs = [result, result.against] if result.against else [result]
    headers = [f"On {result.pictures:,} pictures", ">Score", f">With {' '.join(against or ['no flags'])}"]
    scores = [[_TITLES[name], *(f"{each.scores[name]:.2%}" for each in runs)] for name in result.scores]
    output.table(headers[: 1 + len(runs)], scores)
    if result.against:
        output.say()
        output.say(f"The two part on {result.parted_count:,} picture(s).")
    if result.parted:
        output.table(["Picture", "Answer", "The other's"], result.parted[:_MOST_ROWS])
    if result.parted_count > _MOST_ROWS:
        output.say(f"These are the first {_MOST_ROWS}; --json has {len(result.parted):,}.")
