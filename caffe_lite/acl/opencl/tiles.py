"""The ways to cut a matrix product into tiles, each with an estimate of its time in cycles of the device.

The estimates need only rank the choices fairly. Tuning measures the best few.
"""

import math
from typing import NamedTuple

from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.variant import Variant
from caffe_lite.support.shapes import ceil_div

SLICE = 16  # steps that a team stages at a time
_SPLITS = (1, 2, 4, 8, 16, 32)


class Product(NamedTuple):
    """For each group: pixels x steps, times steps x outputs."""

    groups: int
    pixels: int
    steps: int
    outputs: int


class ItemTile(NamedTuple):
    """A work-item sums `rows` pixels by `vectors` vectors of outputs, in work-groups of `group`."""

    lanes: int
    rows: int
    vectors: int
    group: int
    across: int = 0  # if set, the group is a team that stages its operands, with so many members along the outputs
    splits: int = 1

    @property
    def pixels(self) -> int:
        return self.rows * (self.group // self.across if self.across else 1)

    @property
    def width(self) -> int:
        return self.lanes * self.vectors * (self.across or 1)

    def items(self, product: Product) -> int:
        blocks, panels = ceil_div(product.pixels, self.pixels), ceil_div(product.outputs, self.width)
        return product.groups * self.splits * blocks * panels


# With the share of the peak that each reaches. Rows and vectors: for 16 registers, for 32, and for a GPU's.
_NARROW = {(6, 2): 1.0, (4, 3): 0.9, (8, 1): 0.7}
_WIDE = {(6, 4): 1.0, (8, 3): 0.95, (10, 2): 0.9, (10, 1): 0.6}
_UNSTAGED = {(4, 2): 0.25, (4, 1): 0.2, (2, 1): 0.14, (1, 1): 0.08}
# Rows, vectors, group and across.
_STAGED = {
    (8, 2, 256, 16): 0.54, (8, 2, 128, 8): 0.53, (8, 1, 128, 16): 0.52, (4, 1, 256, 16): 0.42,
    (4, 1, 128, 8): 0.4, (4, 1, 128, 16): 0.4, (2, 1, 128, 8): 0.28, (2, 1, 128, 4): 0.25,
}  # fmt: skip

# A compute unit of a GPU, in cycles.
_MULTIPLIES, _FLOATS, _RESIDENT_ITEMS = 128, 3, 768  # a cycle; from memory, a cycle; at once
_LATENCY, _LAUNCH = 450, 16_000  # fitted on an NVIDIA H200, as were the staged shares
# A core of a CPU, in cycles.
_FETCH, _CPU_TRANSFORM, _CPU_LAUNCH = 0.9, 11, 15_000  # a float from memory; a vector of one position, either way
_CACHED_PANEL, _UNCACHED = 150_000, 2  # floats; how much longer the tiles take over a larger one


def _on_cpu(device: Device, variant: Variant, product: Product) -> dict[ItemTile, float]:
    lanes, estimates = variant.lanes_for(2 * product.outputs), {}
    for (rows, vectors), share in (_WIDE if variant.lanes == 16 else _NARROW).items():
        tile = ItemTile(lanes, rows, vectors, 1)
        arithmetic = tile.items(product) * rows * vectors * (product.steps + 8) / 2 / share
        if product.steps * tile.width > _CACHED_PANEL:
            arithmetic *= _UNCACHED
        fetching = _FETCH * product.groups * product.steps * product.outputs
        estimates[tile] = (max(arithmetic, fetching) + 0.5 * min(arithmetic, fetching)) / device.compute_units
    return estimates


def _on_gpu(device: Device, tile: ItemTile, share: float, product: Product) -> float:
    teams = math.ceil(tile.items(product) / (1 if tile.across else tile.group) / device.compute_units)
    turns = ceil_div(product.steps, tile.splits * SLICE) + 2
    arithmetic = tile.group * tile.rows * tile.vectors * tile.lanes * SLICE / _MULTIPLIES / share
    waiting = _LATENCY * (1 if tile.across else 4) * math.ceil(teams * tile.group / _RESIDENT_ITEMS)
    floats = product.groups * product.outputs * (product.steps + product.pixels * (2 * tile.splits - 1))
    cycles = turns * (waiting + teams * arithmetic) + floats / _FLOATS / device.compute_units
    return cycles + _LAUNCH * (tile.splits > 1)


def estimates(device: Device, variant: Variant, product: Product, may_split: bool) -> dict[ItemTile, float]:
    if not variant.is_gpu:
        return _on_cpu(device, variant, product)
    lanes, groups = variant.lanes_for(2 * product.outputs), dict.fromkeys([variant.group, max(variant.group // 4, 1)])
    shares = {ItemTile(lanes, *shape, group): share for shape, share in _UNSTAGED.items() for group in groups}
    if variant.name == "gpu":
        splits = [count for count in _SPLITS if count == 1 or (may_split and product.steps >= 2 * SLICE * count)]
        staged = {ItemTile(4, *shape, count): share for shape, share in _STAGED.items() for count in splits}
        shares |= {tile: share for tile, share in staged.items() if _fits(device, tile)}
    return {tile: _on_gpu(device, tile, share, product) for tile, share in shares.items()}


def _fits(device: Device, tile: ItemTile) -> bool:
    local_bytes = 4 * (tile.pixels * (SLICE + 4) + SLICE * tile.width)
    return tile.group <= device.largest_group and local_bytes <= device.local_bytes


def transform_estimate(device: Device, variant: Variant, product: Product) -> float:
    """Both of Winograd's transforms around this product."""
    values = product.groups * product.pixels * (product.steps + product.outputs) / device.compute_units
    if variant.is_gpu:
        return 2 * (_LAUNCH + _LATENCY) + 1.5 * values / _FLOATS
    return 2 * _CPU_LAUNCH + values * _CPU_TRANSFORM / variant.lanes


def copy_estimate(device: Device, variant: Variant, count: int) -> float:
    """Two passes over so many values, which cost about what two transforms do."""
    return transform_estimate(device, variant, Product(1, count, 1, 1))
