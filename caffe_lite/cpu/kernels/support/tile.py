"""What the routines that multiply a block of pixels by panels of weights share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffe_lite.cpu.kernels.support import halves
from caffe_lite.cpu.kernels.support.control import first_that_holds
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, Words, smaller

NO_OVERLAP = 1 << 40  # a `last_vector` for sums that are stored as whole panels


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


def load_weights(panel: Pointer, lanes: int, vectors: int, dtype: str = "float32") -> list[Vector]:
    """One step's weights. In bfloat16, two vectors share the words of one."""
    if dtype != "bfloat16":
        return [(panel + v * lanes).load(lanes) for v in range(vectors)]
    return [vector for v in range(vectors // 2) for vector in halves.unpair((panel + v * lanes).load(lanes))]


def next_tile(heights: Sequence[int], left: Int, write: Callable[[int], None]) -> Int:
    """Write a tile for each height, and run the one that spreads the rows that are left most evenly.

    Return the rows done. Only the lowest tile can be given fewer rows than it has.
    """
    tiles = (left + (heights[0] - 1)) // heights[0]
    done = Variable(left)

    def branch(height: int) -> Callable[[], None]:
        def write_and_count() -> None:
            write(height)
            done.value = smaller(left, height)

        return write_and_count

    taller = [
        ((left > tiles * below) & (left >= height), branch(height)) for height, below in zip(heights, heights[1:])
    ]
    first_that_holds(*taller, otherwise=branch(heights[-1]))
    return done.value
