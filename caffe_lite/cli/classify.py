"""`caffe-lite classify`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("classify")
@options.model_files()
@click.argument("images", nargs=-1, required=True, type=click.Path())
@options.labels_option
@click.option("--top", "-k", type=click.IntRange(1), default=5, metavar="K", help="Classes to show. [default: 5]")
@click.option("--blob", metavar="NAME", help="The blob that holds the scores. [default: the output]")
@options.preprocessing_options
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    images: Sequence[str],
    labels: str | None,
    top: int,
    blob: str | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Name the likeliest classes of images or .npy files."""
    from caffe_lite.tools.classification import class_count, classify
    from caffe_lite.tools.labels import read_labels

    net, results = run.load(prototxt, caffemodel), []
    names = None if labels is None else read_labels(labels, class_count(net, blob))
    with progress("Classifying", len(images)) as advance:
        for file in images:
            samples = classify(net, file, preprocessing, labels=names, top=top, blob=blob)
            results += [(file if len(samples) == 1 else f"{file}[{i}]", guesses) for i, guesses in enumerate(samples)]
            advance()
    if as_json:
        return output.print_json([{"input": name, "classes": guesses} for name, guesses in results])
    rows = [
        ["" if rank else name, f"{guess.score:.4f}", guess.number, guess.label][: 4 if names else 3]
        for name, guesses in results
        for rank, guess in enumerate(guesses)
    ]
    output.table(["Input", ">Score", ">Class", "Label"][: 4 if names else 3], rows)
