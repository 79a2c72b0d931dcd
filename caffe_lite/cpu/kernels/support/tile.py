"""What the routines that multiply a block of pixels by panels of weights share."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffe_lite.cpu.kernels.support import halves
from caffe_lite.cpu.kernels.support.control import first_that_holds
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, Words, integer, smaller

NO_OVERLAP = 1 << 40  # a `last_vector` for sums that are stored as whole panels

_LINE, _AHEAD = 16, 128  # words
_MANY = 62  # rows, from which on the tallest tile is always right
_TILE_COST = 2  # besides its rows, in rows


class Block(NamedTuple):
    """Some pixels' inputs. Padding is a pixel of zeros, so no tile checks a bound."""

    addresses: Words  # (taps, pixels): where the input lies that each tap reads for each pixel
    taps: Int
    pixels: Int
    depth: Int  # words to read at each address
    skip: Int  # bytes to skip first: those of earlier groups
    offsets: Words  # for a tile that gathers: how many bytes further each of those words lies
    first_pixel: Int  # in the output

    def inputs(self, tap: Int, pixel: Int) -> Pointer:
        return (self.addresses[tap * self.pixels + pixel] + self.skip).as_pointer()


class Panels(NamedTuple):
    """Consecutive panels of one group."""

    weights: Pointer  # (panel, tap, input, output)
    panel_count: Int
    first_channel: Int
    last_vector: Int  # the channel where the group's last vector starts; later ones overlap it
    resumed: Pointer  # (pixel, output): the sums of a single panel's earlier steps, or null

    def channels(self, panel: Int, lanes: int, vectors: int) -> list[Int]:
        start = self.first_channel + panel * (lanes * vectors)
        return [smaller(start + v * lanes, self.last_vector) for v in range(vectors)]


def fetch_ahead(weights: Pointer, words: int) -> None:
    """For a stream from memory, of which so many words are read in a turn."""
    for line in range(0, words, _LINE):
        (weights + _AHEAD + line).prefetch()


def load_weights(panel: Pointer, lanes: int, vectors: int, dtype: str = "float32") -> list[Vector]:
    """One step's weights. In bfloat16, two vectors share the words of one."""
    if dtype != "bfloat16":
        return [(panel + v * lanes).load(lanes) for v in range(vectors)]
    return [vector for v in range(vectors // 2) for vector in halves.unpair((panel + v * lanes).load(lanes))]


def next_tile(heights: Sequence[int], left: Int, write: Callable[[int], None]) -> Int:
    """Write a tile for each height, and run the tallest that leaves rows which the others can share without waste.

    Return the rows done. Only the lowest tile can be given fewer rows than it has.
    """
    done = Variable(left)

    def branch(height: int) -> Callable[[], None]:
        def write_and_count() -> None:
            write(height)
            done.value = integer(height)

        return write_and_count

    taller = [(_suits(height, heights, left), branch(height)) for height in heights[:-1]]
    first_that_holds(*taller, otherwise=branch(heights[-1]))
    return done.value


def _suits(height: int, heights: Sequence[int], left: Int) -> Int:
    """Looked up in the bits of a number, which has one for each count of rows up to `_MANY`."""
    bits = sum(1 << rows for rows in range(1, _MANY + 1) if _first_height(tuple(heights), rows) == height)
    return (integer(bits) >> smaller(left, _MANY) & 1) > 0


def _first_height(heights: tuple[int, ...], rows: int) -> int:
    return heights[0] if rows == _MANY else _cheapest(heights, rows)[1]


@functools.cache
def _cheapest(heights: tuple[int, ...], rows: int) -> tuple[float, int]:
    """The cost of so many rows, and the height to start with. Of as many tiles, even ones are the better."""
    if rows <= 0:
        return 0, 0
    possible = [height for height in heights if height <= rows or height == heights[-1]]
    return min((height + _TILE_COST + 1 / height + _cheapest(heights, rows - height)[0], height) for height in possible)
