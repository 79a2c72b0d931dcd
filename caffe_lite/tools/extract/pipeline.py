"""From lists of paths to shards in memory, with images decoded on threads while the net runs."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from caffe_lite.net import Net
from caffe_lite.tools.extract.batches import Batching
from caffe_lite.tools.extract.store import Column, Shard, Skipped
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.decoding import Failure, decoded, regular

Advance = Callable[[int], None]  # told how many more images are done


class Part(NamedTuple):
    """The images of one shard, or those that it still lacks."""

    number: int
    positions: list[int]  # in the job's list
    paths: list[str]


class Pipeline(NamedTuple):
    preprocessing: Preprocessing
    batching: Batching
    decoders: int

    def shards(self, net: Net, parts: Iterable[Part], advance: Advance) -> Generator[Shard, None, None]:
        ahead, behind = _tee(parts)
        paths = (path for part in ahead for path in part.paths)
        lead = self.batching.size + 2 * self.decoders
        with closing(decoded(paths, lambda path: self.preprocessing(regular(path)), self.decoders, lead)) as images:
            for part in behind:
                yield self._shard(net, part, images, advance)

    def _shard(self, net: Net, part: Part, images: Iterator[np.ndarray | Failure], advance: Advance) -> Shard:
        columns = {name: _ColumnBuilder(len(part.paths), shape) for name, shape in self.batching.rows.items()}
        positions, paths, skipped, batch = [], [], [], []
        for position, path, image in zip(part.positions, part.paths, images):
            if isinstance(image, Failure):
                skipped.append(Skipped(position, path, image.reason))
                advance(1)
            else:
                positions.append(position)
                paths.append(path)
                batch.append(image)
            if batch and (len(batch) == self.batching.size or position == part.positions[-1]):
                for name, rows in self.batching.run(net, batch).items():
                    columns[name].extend(rows)
                advance(len(batch))
                batch.clear()
        return Shard(part.number, positions, paths, {name: c.column() for name, c in columns.items()}, skipped)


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
