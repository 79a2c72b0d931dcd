"""Plans an extraction, finds what is left of it, and stores each shard as it arrives."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.support.shapes import ceil_div
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.answers.stored_preprocessing import preprocessing_for
from caffe_lite.tools.extract.batches import Batching
from caffe_lite.tools.extract.freshness import outdated_positions
from caffe_lite.tools.extract.pipeline import Part, Pipeline
from caffe_lite.tools.extract.store import Shard, Skipped, Store, claimed
from caffe_lite.tools.nets.blueprint import Blueprint
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.running import RunOptions, blob_names, input_name
from caffe_lite.tools.streaming.listing import ImageList, Images

_SHARD_IMAGES, _SHARD_VALUES = 1024, 1 << 24  # the most in a shard of the default size
_BATCH_IMAGES, _BATCH_PIXELS = 64, 1 << 19  # and in such a batch


class Progress:
    """Override these to follow a job. They are called on the thread that called `extract`."""

    def start(self, images: int) -> None:
        """How many images there are in all."""

    def advance(self, images: int) -> None:
        """So many more are done, by this run or an earlier one."""

    def skip(self, image: Skipped) -> None:
        """This run found an image unreadable."""


@dataclass
class Extraction:
    """What the folder holds, including the work of earlier runs."""

    folder: str
    blobs: list[str]
    images: int = 0
    rows: int = 0
    skipped: int = 0
    shards: int = 0
    resumed: int = 0  # images that stay as earlier runs left them

    def add(self, shard: Shard) -> None:
        self.rows += len(shard.paths)
        self.skipped += len(shard.skipped)
        self.shards += 1


def extract(
    net: Net,
    images: Images,
    folder: PathLike,
    blobs: Sequence[str] = (),
    preprocessing: Preprocessing | None = None,
    *,
    batch_size: int | None = None,
    shard_size: int | None = None,
    decoders: int | None = None,
    scheduler: Any = None,
    run: RunOptions | None = None,
    progress: Progress | None = None,
    encoding: str | None = None,
) -> Extraction:
    """Write the named blobs, or the net's outputs, for each image into `folder`.

    Call it again to resume, and to read again the images that were skipped or have changed.
    `images` is a folder, a text file with a path on each line, or any iterable of paths. `decoders` threads read them.
    `encoding` is the text file's, if the guess is wrong.
    With `scheduler`, a Dask address or Client, workers do the work, under the flags in `run`.
    """
    for name, value in ("batch_size", batch_size), ("shard_size", shard_size), ("decoders", decoders):
        if value is not None and value < 1:
            raise CaffeError(f"{name} must be at least 1, found {value}")
    if len(net.inputs) > 1:
        raise CaffeError(f"extract feeds one input, but the net has {', '.join(net.inputs)}")
    source, progress, run = input_name(net), progress or Progress(), run or RunOptions()
    names = blob_names(net, [blobs] if isinstance(blobs, str) else blobs)
    query = Query(net, names, [source])
    preprocessing = preprocessing_for(net, source, preprocessing)
    one_image = {source: (1, *preprocessing.shape)}  # so that the digest does not depend on the net's batch size
    with ExitStack() as stack:
        stack.enter_context(run.applied())
        listing = stack.enter_context(closing(ImageList(images, encoding)))
        model = _model_of(Blueprint.of(net, shapes=one_image))
        batching, shard_size = _sizes(query, preprocessing, listing.count, batch_size, shard_size)
        job = {
            "blobs": names,
            "image_count": listing.count,
            "shard_size": shard_size,
            "image_list": listing.digest(),
            "preprocessing": preprocessing.to_dict(),
            **model,
        }
        stack.enter_context(claimed(folder))
        store = Store(folder, job, listing)
        result = Extraction(str(store.folder), names, listing.count)
        progress.start(listing.count)
        parts = _parts_left(listing, store, batching, result, progress)
        pipeline = Pipeline(preprocessing, batching, decoders or get_num_threads())
        if scheduler is None:
            shards = pipeline.shards(net, parts, progress.advance)
        else:
            from caffe_lite.tools.extract import cluster

            shards = cluster.shards(
                scheduler, Blueprint.of(net, shapes=one_image), pipeline, run, parts, progress.advance
            )
        for work in stack.enter_context(closing(shards)):
            shard = work.shard
            if store.finished(shard.number):
                shard, changed = store.update(work)
                result.resumed -= changed
            else:
                store.write(work)
            result.add(shard)
            for image in shard.skipped:
                progress.skip(image)
            del shard, work  # before the next one is filled
        return result


def _model_of(blueprint: Blueprint) -> dict[str, Any]:
    return {"model": blueprint.digest(), "precision": blueprint.describe_precisions()}


def _sizes(
    query: Query, preprocessing: Preprocessing, count: int, batch: int | None, shard: int | None
) -> tuple[Batching, int]:
    """How to batch, and how many images a shard has."""
    pixels = math.prod(preprocessing.shape[1:])
    batching = Batching.find(query, preprocessing.shape, batch or _fit(_BATCH_PIXELS, pixels, _BATCH_IMAGES))
    shard = shard or _fit(_SHARD_VALUES, sum(map(math.prod, batching.rows.values())), _SHARD_IMAGES)
    filled = min(shard, count)
    even = ceil_div(filled, ceil_div(filled, batching.size))  # wastes the least on filling up a shard's last batch
    return batching._replace(size=even), shard


def _fit(room: int, each: int, most: int) -> int:
    return min(max(room // max(each, 1), 1), most)


def _parts_left(
    listing: ImageList, store: Store, batching: Batching, result: Extraction, progress: Progress
) -> Iterator[Part]:
    size = store.manifest["shard_size"]
    for number, paths in enumerate(listing.in_parts(size)):
        first, shard = number * size, store.finished(number)
        positions = list(range(first, first + len(paths)))
        if shard:
            outdated = outdated_positions(shard, store.digests(shard), store.written_at(shard), batching.mixes)
            positions = sorted(outdated + [image.position for image in shard.skipped])
            result.resumed += len(paths)
            progress.advance(len(paths) - len(positions))
        if positions:
            yield Part(number, positions, [paths[position - first] for position in positions])
        elif shard:
            result.add(shard)
