"""Any blobs as a picture: a grid with a cell for each channel."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite.errors import CaffeError
from caffe_lite.support.shapes import ceil_div
from caffe_lite.tools.answers import pictures

_WIDTH = 2048  # pixels that a grid may fill before its cells shrink
_LEAST_CELL = 96  # pixels that a small map is enlarged to, where there is room
_LEAST_GRID = 384
_MOST_CELLS = 16384
_GAP = 4
_LETTERS = 12  # pixels high
_PAPER = 32, 40, 64  # not grey, so that no cell runs into it
_NOT_FINITE = 255, 0, 64


def draw_sheet(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """RGB pixels, with a titled grid for each sample of each blob. Each cell goes from its least value to its most."""
    samples = [sample for name, array in arrays.items() for sample in _samples(name, array)]
    cells = sum(len(maps) for _, maps in samples)
    if cells > _MOST_CELLS:
        raise CaffeError(f"a sheet holds {_MOST_CELLS:,} maps, not {cells:,}: choose fewer blobs, or write a .npz")
    parts = [part for title, maps in samples for part in (_title(title, maps), _grid(maps))]
    sheet = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), _PAPER)
    top = 0
    for part in parts:
        sheet.paste(part, (0, top))
        top += part.height
    return np.asarray(sheet)


def _samples(name: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Titles, and maps x height x width."""
    title = f"{pictures.caption(name)}  {'x'.join(map(str, array.shape))}"
    if not array.size:
        yield title, np.empty((0, 1, 1), np.float32)
    elif array.ndim < 2 or math.prod(array.shape[2:]) == 1:
        yield title, array.reshape(1, len(array) if array.ndim > 1 else 1, -1)  # one map, with a row for each sample
    else:
        for number, sample in enumerate(array):
            yield title + (f"  sample {number}" if len(array) > 1 else ""), sample.reshape(-1, *sample.shape[-2:])


def _title(title: str, maps: np.ndarray) -> Image.Image:
    finite = maps[np.isfinite(maps)]
    if finite.size:
        title += f"  from {finite.min():.4g} to {finite.max():.4g}"
    font = pictures.font_for(title, _LETTERS + 2)
    picture = Image.new("RGB", (math.ceil(font.getlength(title)) + 2 * _GAP, 2 * _LETTERS), _PAPER)
    ImageDraw.Draw(picture).text((_GAP, _GAP), title, "white", font)
    return picture


def _grid(maps: np.ndarray) -> Image.Image:
    count, height, width = maps.shape
    columns = min(max(round(math.sqrt(count * height / width)), 1), max(count, 1))
    rows = ceil_div(count, columns)
    longest = max(height, width)
    zoom = min(math.ceil(max(_LEAST_CELL, _LEAST_GRID / columns) / longest), _WIDTH / columns / longest)
    zoom = math.floor(zoom) or zoom
    cell = max(round(width * zoom), 2 * _LETTERS), max(round(height * zoom), 2 * _LETTERS)
    heading = _LETTERS + 2 if count > 1 else 0  # for the channel's number
    pitch = cell[0] + _GAP, cell[1] + _GAP + heading
    grid = Image.new("RGB", (columns * pitch[0] + _GAP, rows * pitch[1] + _GAP), _PAPER)
    pen = ImageDraw.Draw(grid)
    for number, values in enumerate(maps):
        left, top = _GAP + number % columns * pitch[0], number // columns * pitch[1]
        if heading:
            pen.text((left, top), str(number), "white", pictures.font_for("", _LETTERS - 2))
        method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
        grid.paste(_shaded(values).resize(cell, method), (left, top + heading))
    return grid


def _shaded(values: np.ndarray) -> Image.Image:
    is_finite = np.isfinite(values)
    finite = values[is_finite].astype(float)
    pixels = np.full((*values.shape, 3), _NOT_FINITE, np.uint8)
    if finite.size:
        pixels[is_finite] = np.rint((finite - finite.min()) * (255 / (np.ptp(finite) or 1)))[:, None]
    return Image.fromarray(pixels)
