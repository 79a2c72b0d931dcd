"""Winograd convolution: a transform, one matrix product for each position of a tile, and the transform back."""

from typing import Any, NamedTuple

import numpy as np

from caffe_lite.acl.opencl.launcher import HALF_WEIGHTS, HALVES, Launcher
from caffe_lite.acl.opencl.product import Groups, multiply, panel_width, panels_of
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import ItemTile, Product, estimates, transform_estimate
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.backend.algorithms import Algorithm, Convolution, Destination, Problem
from caffe_lite.backend.tensor import Tensor
from caffe_lite.backend.winograd import Matrix, transforms
from caffe_lite.core.dtypes import Types
from caffe_lite.ops.window import Window
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div

# Transformed values at a time: what stays in a CPU's caches, and a bound on a GPU's memory.
_CPU_BATCH, _GPU_BATCH = 1 << 20, 1 << 26
_SIDES = {3: (2, 4), 5: (2, 4)}  # of the output tile, by the kernel's side
_MOST_HALF_POSITIONS = 16  # larger tiles magnify the rounding of the weights
_FEWEST_CHANNELS = 16


class Tiling(NamedTuple):
    side: int  # of the output tile
    tile: ItemTile  # of the products


def _applies(backend: Launcher, problem: Problem) -> bool:
    is_wide = min(problem.inputs, problem.outputs) >= _FEWEST_CHANNELS
    (height, width), stride, _, dilation = problem.window
    is_plain = problem.groups == 1 and height == width and stride == dilation == (1, 1)
    return is_wide and is_plain and height in _SIDES


def _product_of(problem: Problem, side: int) -> Product:
    height, width = problem.out_size
    tiles = problem.batch * ceil_div(height, side) * ceil_div(width, side)
    return Product((side + problem.window.kernel[0] - 1) ** 2, tiles, problem.inputs, problem.outputs)


def _costs(backend: Launcher, problem: Problem) -> dict[Tiling, float]:
    costs = {}
    for side in _SIDES[problem.window.kernel[0]]:
        product = _product_of(problem, side)
        transforming = transform_estimate(backend.device, backend.variant, product)
        for tile, multiplying in estimates(backend.device, backend.variant, product, may_split=False).items():
            costs[Tiling(side, tile)] = transforming + multiplying
    return costs


def _takes(backend: Launcher, problem: Problem, tiling: Tiling) -> list[Types]:
    positions = (tiling.side + problem.window.kernel[0] - 1) ** 2
    return [HALVES, HALF_WEIGHTS] if positions <= _MOST_HALF_POSITIONS else []


def _transform_weights(array: np.ndarray, side: int, width: int) -> np.ndarray:
    matrix = np.array(transforms(side, array.shape[2]).filter)
    taps = panels_of(array.reshape(*array.shape[:2], -1).T, width)
    spread = np.kron(matrix, matrix).astype(np.float32) @ taps.reshape(len(taps), -1)
    return spread.reshape(-1, *taps.shape[1:])


def _literal(matrix: Matrix) -> str:
    return "{" + ", ".join("{" + ", ".join(f"{value:.9e}f" for value in row) + "}" for row in matrix) + "}"


def _spectra(backend: Launcher, positions: int, tiles: int, channels: int) -> tuple[Tensor, int]:
    """The first position's values as a map, and the step to the next: odd in cache lines, to spread over their sets."""
    step = (ceil_div(tiles * channels, LINE) | 1) * LINE
    return Tensor(backend.empty((positions, step)).buffer, (tiles, channels, 1, 1), (channels, 1, 0, 0)), step


def _lower(backend: Launcher, convolution: Convolution, tiling: Tiling) -> None:
    x, window, out = backend.channels_last(convolution.x), convolution.problem.window, convolution.destination.out
    side, tile = tiling
    kernel = window.kernel[0]
    variant = backend.variant
    positions, tiles, inputs, outputs = _product_of(convolution.problem, side)
    matrices = transforms(side, kernel)
    label = f"winograd F({side},{kernel})"
    panels = backend.uploaded(convolution, _transform_weights, side, panel_width(tile, outputs))
    finishing, spacings, tail = backend.finishing(convolution.destination)
    lanes = 1 if variant.is_gpu else variant.lanes

    def transform(name: str, matrix: Matrix, spacings: list[int], defines: dict[str, Any], **arguments: Any) -> None:
        channels = arguments["channels"]
        patch = lanes if variant.is_gpu else 8 * lanes
        arguments |= {"first_tile": first, "patch_channels": patch}
        arguments |= {"tiles_high": ceil_div(out.shape[2], side), "tiles_wide": ceil_div(out.shape[3], side)}
        defines = defines | {"TILE": side, "SIDE": side + kernel - 1, "MATRIX": _literal(matrix)}
        defines |= vector_defines(lanes, [channels, *spacings])
        backend.add(label, Launch(source(name), count * ceil_div(channels, patch), arguments, defines, variant.group))

    # Each batch reads all the weights, so large weights call for large batches.
    largest = max((_GPU_BATCH if variant.is_gpu else _CPU_BATCH) // (positions * (inputs + outputs)), outputs // 2, 1)
    batches = ceil_div(tiles, largest)
    batch = ceil_div(tiles, batches * tile.rows) * tile.rows
    for first in range(0, tiles, batch):
        count = min(batch, tiles - first)
        (spectra, x_step), (products, y_step) = (_spectra(backend, positions, count, c) for c in (inputs, outputs))
        transform(
            "winograd_input", matrices.input, [x.offset, x.pitch], {}, x=x, channels=inputs, x_pitch=x.pitch,
            height=x.shape[2], width=x.shape[3], pad_top=window.pad[0], pad_left=window.pad[1],
            spectra=spectra, position_step=x_step,
        )  # fmt: skip
        groups, flops = Groups(positions, outputs, x_step, y_step), convolution.problem.flops * count / tiles
        backend.add(
            label, multiply(backend, spectra, panels, Window((1, 1)), Destination(products), tile, groups), flops
        )
        transform(
            "winograd_output", matrices.output, spacings, tail, products=products, position_step=y_step,
            out_height=out.shape[2], out_width=out.shape[3], **finishing,
        )  # fmt: skip


WINOGRAD = Algorithm("winograd", _applies, _costs, _takes, _lower, breaks_ties=True)
