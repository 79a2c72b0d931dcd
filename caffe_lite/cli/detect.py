"""`caffe-lite detect`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.preprocessing import Preprocessing
    from caffe_lite.tools.running import RunOptions


@click.command("detect")
@options.model_files()
@click.argument("images", nargs=-1, required=True, type=click.Path())
@options.labels_option
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.5, help="The least score. [default: 0.5]")
@click.option("--output", "-o", "target", type=click.Path(), help="Draw the boxes: a picture, or a folder for several.")
@options.preprocessing_options
@options.run_options
@options.json_option
def command(
    prototxt: str,
    caffemodel: str,
    images: Sequence[str],
    labels: str | None,
    threshold: float,
    target: str | None,
    preprocessing: "Preprocessing",
    run: "RunOptions",
    as_json: bool,
) -> None:
    """Find boxes in images with an SSD or YOLO net, and draw them."""
    from caffe_lite.tools.detection import classes_of, detect, draw_detections
    from caffe_lite.tools.labels import read_labels

    pictures = [] if target is None else _pictures(images, target)
    net, results = run.load(prototxt, caffemodel), []
    names = None if labels is None else read_labels(labels, *classes_of(net))
    with progress("Detecting", len(images)) as advance:
        for position, file in enumerate(images):
            found = detect(net, file, preprocessing, labels=names, threshold=threshold)
            if pictures:
                pictures[position].parent.mkdir(parents=True, exist_ok=True)
                draw_detections(file, found, pictures[position])
            results.append((file, found))
            advance()
    if as_json:
        return output.print_json([{"input": file, "detections": found} for file, found in results])
    rows: list[list[object]] = []
    for file, found in results:
        digits = 3 if file.lower().endswith(".npy") else 0
        rows += [
            ["" if rank else file, label or number, f"{score:.3f}", *(f"{edge:.{digits}f}" for edge in box)]
            for rank, (number, label, score, box) in enumerate(found)
        ] or [[file, "nothing found"]]
    output.table(["Input", "Class", ">Score", ">Left", ">Top", ">Right", ">Bottom"], rows)


def _pictures(images: Sequence[str], target: str) -> list[Path]:
    """Where each image's picture goes."""
    is_folder = Path(target).is_dir() or target.endswith(("/", "\\")) or not Path(target).suffix
    if not is_folder and len(images) > 1:
        raise click.UsageError(f"--output must be a folder for {len(images)} images")
    pictures = [Path(target, Path(file).stem + ".png") for file in images] if is_folder else [Path(target)]
    places = {picture.resolve() for picture in pictures}
    if len(places) < len(pictures):
        raise click.UsageError("two images have the same name, so their pictures would too")
    if places & {Path(file).resolve() for file in images}:
        raise click.UsageError("--output would overwrite an image that was given")
    return pictures
