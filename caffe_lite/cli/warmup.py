"""`caffe-lite warmup`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.running import RunOptions


@click.command("warmup")
@click.argument("files", nargs=-1, type=click.Path(), metavar="[PROTOTXT [CAFFEMODEL]]...")
@click.option("--size", "sizes", type=options.size, multiple=True, metavar="N|HxW", help="Can be repeated.")
@click.option("--batch", "batches", type=click.IntRange(1), multiple=True, metavar="N", help="Can be repeated.")
@options.run_options
@options.json_option
def command(
    files: Sequence[str], sizes: Sequence[tuple[int, int]], batches: Sequence[int], run: "RunOptions", as_json: bool
) -> None:
    """Compile kernels ahead of time, for example in a container image.

    Compiles all that the given models need at the given sizes and batches; without models, the common kernels.
    Give the flags that the models will run with.
    """
    from caffe_lite.support import cache
    from caffe_lite.tools.nets.common import common_definitions
    from caffe_lite.tools.warming import cache_entries, pair_files, warm_up, warm_up_resizing

    before = cache_entries()
    models = pair_files(files) or [(definition, None) for definition in common_definitions()]
    warm_up_resizing()
    with progress("Warming up", len(models)) as advance:
        for definition, weights in models:
            warm_up(run.load(definition, weights), sizes, batches)
            advance()
    after = cache_entries()
    if as_json:
        return output.print_json({"folder": cache.folder(), "added": len(after - before), "entries": len(after)})
    output.say(f"Added {len(after - before)} to the cache in {cache.folder()}, which now has {len(after)} entries")
