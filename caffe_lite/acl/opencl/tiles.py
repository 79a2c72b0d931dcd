"""The tiles that a matrix product can be cut into, and which should suit it best."""

from typing import NamedTuple

from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.variant import Variant


class Tile(NamedTuple):
    """A work-item sums `rows` pixels by `vectors` vectors of outputs."""

    lanes: int
    rows: int
    vectors: int
    group: int

    @property
    def width(self) -> int:
        return self.lanes * self.vectors


class Product(NamedTuple):
    """For each group: pixels x steps, times steps x outputs."""

    groups: int
    pixels: int
    steps: int
    outputs: int


# Rows and vectors, with the share of the peak that they reach: for 16 registers, and for 32.
_NARROW = {(6, 2): 1.0, (4, 3): 0.93, (8, 1): 0.7}
_WIDE = {(6, 4): 1.0, (8, 3): 0.98, (10, 2): 0.9, (10, 1): 0.6}


def ranked(device: Device, variant: Variant, product: Product) -> list[Tile]:
    """The tiles worth trying, the most promising first."""
    if variant.is_gpu:
        return [Tile(variant.lanes_for(product.outputs), 4, 1, variant.group)]
    lanes = variant.lanes_for(2 * product.outputs)
    shares = _WIDE if variant.lanes == 16 else _NARROW
    tiles = [Tile(lanes, rows, vectors, 1) for rows, vectors in shares]
    return sorted(tiles, key=lambda t: -(-product.outputs // t.width) * t.width / shares[t.rows, t.vectors])
