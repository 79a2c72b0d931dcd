"""From lists of paths to shards in memory, with images decoded on threads while the net runs."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from caffe_lite.net import Net
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.extract.batches import Batching
from caffe_lite.tools.extract.freshness import digest_of
from caffe_lite.tools.extract.store import Column, Shard, Skipped, Work
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.decoding import Failure, decoded, regular

Advance = Callable[[int], None]  # told how many more images are done


class Part(NamedTuple):
    """The images of one shard, or those of it that must be read again."""

    number: int
    positions: list[int]  # in the job's list
    paths: list[str]


class _Image(NamedTuple):
    values: np.ndarray
    digest: str


class Pipeline(NamedTuple):
    preprocessing: Preprocessing
    batching: Batching
    decoders: int

    def shards(self, net: Net, parts: Iterable[Part], advance: Advance) -> Generator[Work, None, None]:
        query = Query(net, list(self.batching.rows), net.inputs)
        ahead, behind = _tee(parts)
        paths = (path for part in ahead for path in part.paths)
        lead = self.batching.size + 2 * self.decoders
        with closing(decoded(paths, self._read, self.decoders, lead)) as images:
            for part in behind:
                yield self._shard(query, part, images, advance)

    def _read(self, path: str) -> _Image:
        digest = digest_of(path)  # first: if the file changes meanwhile, the next run sees that
        return _Image(self.preprocessing(regular(path)), digest)

    def _shard(self, query: Query, part: Part, images: Iterator[_Image | Failure], advance: Advance) -> Work:
        columns = {name: _ColumnBuilder(len(part.paths), shape) for name, shape in self.batching.rows.items()}
        positions, paths, skipped, batch = [], [], [], []
        digests = {}
        for position, path, image in zip(part.positions, part.paths, images):
            if isinstance(image, Failure):
                skipped.append(Skipped(position, path, image.reason))
                advance(1)
            else:
                positions.append(position)
                paths.append(path)
                batch.append(image.values)
                digests[position] = image.digest
            if batch and (len(batch) == self.batching.size or position == part.positions[-1]):
                for name, rows in self.batching.run(query, batch).items():
                    columns[name].extend(rows)
                advance(len(batch))
                batch.clear()
        blobs = {name: builder.column() for name, builder in columns.items()}
        return Work(Shard(part.number, positions, paths, blobs, skipped), digests)


def _tee(parts: Iterable[Part]) -> tuple[Iterator[Part], Iterator[Part]]:
    """Two readers of the same parts. itertools.tee would hold on to dozens that both have passed."""
    source, queues = iter(parts), (deque[Part](), deque[Part]())

    def read(own: deque[Part]) -> Iterator[Part]:
        while True:
            if not own:
                for part, queue in itertools.product(itertools.islice(source, 1), queues):
                    queue.append(part)
            if not own:
                return
            yield own.popleft()

    return read(queues[0]), read(queues[1])


class _ColumnBuilder:
    """Copies rows into one array for as long as they have the expected shape, and into a list from then on."""

    def __init__(self, capacity: int, shape: tuple[int, ...]) -> None:
        self._array, self._filled = np.empty((capacity, *shape), np.float32), 0
        self._others: list[np.ndarray] = []

    def extend(self, rows: np.ndarray) -> None:
        if self._others or rows.shape[1:] != self._array.shape[1:]:
            self._others.extend(rows.copy())
        else:
            self._array[self._filled : self._filled + len(rows)] = rows
            self._filled += len(rows)

    def column(self) -> Column:
        return [*self._array[: self._filled], *self._others] if self._others else self._array[: self._filled]
