"""`caffe-lite extract`"""

from contextlib import ExitStack
from typing import Any

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress


@click.command()
@options.model_files()
@click.argument("images", type=click.Path())
@click.option("-o", "--output", "folder", type=click.Path(), required=True, metavar="FOLDER", help="For the shards.")
@click.option("--blob", "blobs", multiple=True, metavar="NAME", help="Can be repeated. [default: the outputs]")
@click.option("--batch-size", type=click.IntRange(1), metavar="N", help="The most images a pass. [default: by size]")
@click.option("--shard-size", type=click.IntRange(1), metavar="N", help="Images a shard. [default: 1024, or 64 MB]")
@click.option("--decoders", type=click.IntRange(1), metavar="N", help="Threads that read images. [default: --threads]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is there.")
@options.encoding_option
@options.preprocessing_options
@options.run_options
@options.json_option
def command(prototxt: str, caffemodel: str, run: Any, as_json: bool, **job: Any) -> None:
    """Save blobs for any number of images, in shards.

    IMAGES is a folder, or a text file with a path on each line. An unreadable image is reported and skipped.
    The same command resumes a job that was stopped, and reads again the images that were skipped or have changed.
    """
    from caffe_lite.tools.extract import Features, Progress, Skipped, extract

    class Bar(Progress):
        def start(self, images: int) -> None:
            self.move = stack.enter_context(progress("Extracting", images))

        def advance(self, images: int) -> None:
            self.move(images)

        def skip(self, image: Skipped) -> None:
            output.note(output.plain(f"Skipped {image.path}: {image.reason}"))

    with ExitStack() as stack:
        result = extract(run.load(prototxt, caffemodel), run=run, progress=Bar(), **job)
    if as_json:
        output.print_json({**vars(result), "unreadable": list(Features(result.folder).skipped())})
    else:
        output.say(
            f"{result.rows:,} rows of {', '.join(result.blobs)} in {result.shards:,} shard(s) in {result.folder}"
        )
        output.say(f"{result.images:,} images: {result.skipped:,} skipped, {result.resumed:,} done by an earlier run")
    if not result.rows:
        raise click.ClickException("none of the images could be read")
