"""Winograd convolution: a transform, one matrix product for each position of a tile, and the transform back."""

from typing import Any

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.product import Groups, multiply, panel_width, panels_of
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.tiles import Product, Tile
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.core.weights import Weights
from caffe_lite.ops import Epilogue, Tensor, Window
from caffe_lite.ops.winograd import Matrix, transforms
from caffe_lite.support.memory import LINE

# Transformed values at a time: what stays in a CPU's caches, and a bound on a GPU's memory.
_CPU_BATCH, _GPU_BATCH = 1 << 20, 1 << 26


def product_of(side: int, kernel: int, inputs: int, out_shape: tuple[int, ...]) -> Product:
    n, outputs, height, width = out_shape
    return Product((side + kernel - 1) ** 2, n * -(-height // side) * -(-width // side), inputs, outputs)


def _transform_weights(array: np.ndarray, side: int, width: int) -> np.ndarray:
    matrix = np.array(transforms(side, array.shape[2]).filter)
    taps = panels_of(array.reshape(*array.shape[:2], -1).T, width)
    spread = np.kron(matrix, matrix).astype(np.float32) @ taps.reshape(len(taps), -1)
    return spread.reshape(-1, *taps.shape[1:])


def _literal(matrix: Matrix) -> str:
    return "{" + ", ".join("{" + ", ".join(f"{value:.9e}f" for value in row) + "}" for row in matrix) + "}"


def _spectra(ops: Recorder, positions: int, tiles: int, channels: int) -> tuple[Tensor, int]:
    """The first position's values as a map, and the step to the next: odd in cache lines, to spread over their sets."""
    step = (-(-tiles * channels // LINE) | 1) * LINE
    return Tensor(ops.empty((positions, step)).buffer, (tiles, channels, 1, 1), (channels, 1, 0, 0)), step


def winograd(
    ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, side: int, tile: Tile
) -> None:
    x, kernel, variant = ops.channels_last(x), window.kernel[0], ops.variant
    positions, tiles, inputs, outputs = product_of(side, kernel, x.shape[1], out.shape)
    matrices, label = transforms(side, kernel), f"winograd F({side},{kernel})"
    width = panel_width(tile, outputs)
    panels = memory.packed(
        ops.device, weights, ("winograd", side, width), ops.half, lambda w: _transform_weights(w, side, width)
    )
    finishing, spacings = ops.epilogue_arguments(epilogue, out)
    lanes = 1 if variant.is_gpu else variant.lanes

    def transform(name: str, matrix: Matrix, spacings: list[int], **arguments: Any) -> None:
        channels = arguments["channels"]
        patch = lanes if variant.is_gpu else 8 * lanes
        arguments |= {"first_tile": first, "patch_channels": patch}
        arguments |= {"tiles_high": -(-out.shape[2] // side), "tiles_wide": -(-out.shape[3] // side)}
        defines = {"TILE": side, "SIDE": side + kernel - 1, "MATRIX": _literal(matrix)}
        defines |= vector_defines(lanes, [channels, *spacings])
        ops.add(label, Launch(source(name), count * -(-channels // patch), arguments, defines, variant.group))

    # Each batch reads all the weights, so large weights call for large batches.
    largest = max((_GPU_BATCH if variant.is_gpu else _CPU_BATCH) // (positions * (inputs + outputs)), outputs // 2, 1)
    batch = -(-tiles // (-(-tiles // largest) * tile.rows)) * tile.rows
    for first in range(0, tiles, batch):
        count = min(batch, tiles - first)
        (spectra, x_step), (products, y_step) = (_spectra(ops, positions, count, c) for c in (inputs, outputs))
        transform(
            "winograd_input", matrices.input, [x.offset, x.pitch], x=x, channels=inputs, x_pitch=x.pitch,
            height=x.shape[2], width=x.shape[3], pad_top=window.pad[0], pad_left=window.pad[1],
            spectra=spectra, position_step=x_step,
        )  # fmt: skip
        groups, flops = Groups(positions, outputs, x_step, y_step), 2 * out.count * inputs * kernel**2 * count / tiles
        ops.add(label, multiply(ops, spectra, panels, Window((1, 1)), Epilogue(), products, tile, groups), flops)
        transform(
            "winograd_output", matrices.output, spacings, products=products, position_step=y_step,
            out_height=out.shape[2], out_width=out.shape[3], **finishing,
        )  # fmt: skip
