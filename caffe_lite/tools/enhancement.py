"""The picture that an image-to-image net makes of an image of any size."""

import functools
import math
from typing import Literal

import numpy as np
from PIL import Image

from caffe_lite.errors import CaffeError
from caffe_lite.formats.artwork import read_artwork
from caffe_lite.formats.images import ImageError, ImageSource, name_of, with_colour
from caffe_lite.net import Net
from caffe_lite.tools.answers import tiling
from caffe_lite.tools.answers.geometry import Geometry
from caffe_lite.tools.answers.outputs import card_for, chosen_blob, maker_of, output_keys
from caffe_lite.tools.cards.keys import Picture
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, pixels_of

TILE = 512  # pixels a side. A map of 64 channels then takes 67 MB
TileSize = int | Literal["auto"] | None
_RANGES = {"Sigmoid": (0.0, 1.0), "TanH": (-1.0, 1.0)}  # of the layers that bound their results


class Enhancing(Task[np.ndarray]):
    """Its finding is the picture, as `enhance` gives it."""

    most_threads = 1  # decoding is quick beside the net, and the pictures are large

    def __init__(
        self,
        net: Net,
        preprocessing: Preprocessing | None,
        blob: str | None = None,
        tile: TileSize = "auto",
        value_range: tuple[float, float] | None = None,
    ) -> None:
        keys = output_keys(card_for(net, blob), Picture, blob)
        super().__init__(net, preprocessing, chosen_blob(net, keys.blob, "the picture"))
        self.geometry = Geometry(self.query, self.blob, self.image_shape)
        self.reaches = [self.geometry.reach(side) for side in (0, 1)]
        self.tile = (None if self.geometry.sees_whole_image() else TILE) if tile == "auto" else tile
        self.channels = self.geometry.shape_of(self.blob)[1]
        if self.channels not in (1, 3):
            advice = "use segment, or forward -o sheet.png"
            raise CaffeError(f'a picture has 1 or 3 channels, but "{self.blob}" has {self.channels}: {advice}')
        self.value_range = value_range or keys.range or _RANGES.get(maker_of(net, self.blob).type)
        if self.value_range is not None:
            black, white = self.value_range
            if black == white or not math.isfinite(white - black):
                raise CaffeError(f"the range must be two different numbers, found {black:g} and {white:g}")
        elif not self.preprocessing.scale.all():
            raise CaffeError("the scale must not be 0")

    def decode(self, source: ImageSource) -> Frame:
        pixels, alpha, profile = read_artwork(source)
        return Frame(name_of(source), pixels, alpha=alpha, profile=profile)

    def prepare(self, frame: Frame) -> Frame:
        """Each tile is preprocessed when its turn comes."""
        if self.preprocessing.crop:
            left, top, right, bottom = self.preprocessing.crop
            kept = slice(top, bottom), slice(left, right)
            frame = frame._replace(
                pixels=pixels_of(frame)[kept], alpha=None if frame.alpha is None else frame.alpha[kept]
            )
        axes, size = self.preprocessing.turned(*self.geometry.axes), pixels_of(frame).shape[:2]
        if not self.tile and any(length > axis.size and not axis.is_free for length, axis in zip(size, axes)):
            raise ImageError(
                f"{frame.path}: the net takes only {axes[0].size} x {axes[1].size} pixels, and the image has "
                f"{size[0]} x {size[1]}: give --tile {axes[0].size} to have the net see it piece by piece"
            )
        return frame._replace(pixels=with_colour(pixels_of(frame), self.preprocessing.channels != "gray"))

    def run(self, frame: Frame) -> np.ndarray:
        pixels = self._turned(pixels_of(frame))
        run_tile = functools.partial(self._run_tile, self._for_tiles(pixels))
        rows, columns = (self._cut(side, pixels.shape[side]) for side in (0, 1))

        def strip(row: tiling.Stretch) -> np.ndarray:
            return tiling.join(columns, functools.partial(run_tile, pixels[row.sources], row), along=1)

        try:
            picture = self._turned(tiling.join(rows, strip, along=0))
        except (MemoryError, CaffeError) as error:
            if self.tile or max(pixels.shape) <= TILE:
                raise
            reason = str(error) or "out of memory"
            raise CaffeError(f"{frame.path} cannot run whole: {reason}; --tile {TILE} takes less") from None
        return picture if frame.alpha is None else _with_alpha(picture, frame.alpha)

    def _turned(self, pixels: np.ndarray) -> np.ndarray:
        return pixels.swapaxes(0, 1) if self.preprocessing.transpose else pixels

    def _for_tiles(self, pixels: np.ndarray) -> Preprocessing:
        """With one mean and one scale for the whole image. A mean image, or each tile's own, would leave seams."""
        whole = self.preprocessing
        mean, scale = whole.mean, whole.scale
        if whole.has_own_mean or whole.has_own_scale:
            mean, scale = whole.values_for(Preprocessing(channels=whole.channels).of_pixels(pixels))
        return Preprocessing(mean.mean(axis=(1, 2)), scale, channels=whole.channels)

    def _cut(self, side: int, length: int) -> list[tiling.Stretch]:
        axis, reach = self.geometry.axes[side], self.reaches[side]
        padded = length + 2 * axis.border
        extra = (axis.size - padded) % axis.period
        if extra and self._serves(side, axis.size + axis.period - extra):
            extra = 0
        return tiling.cut(axis, reach, length, extra, self.tile or 2 * (padded + axis.period + reach))

    def _serves(self, side: int, length: int) -> bool:
        """Whether the net takes this length, and loses no further pixel to its strides."""
        axis, result = self.geometry.axes[side], self.geometry.length_for(side, length)
        return result is not None and result > (length - axis.lost - 1) * axis.scale

    def _run_tile(
        self, for_tiles: Preprocessing, strip: np.ndarray, row: tiling.Stretch, column: tiling.Stretch
    ) -> np.ndarray:
        batch = for_tiles.of_pixels(strip.take(column.sources, axis=1))[None]
        gain, offset = self._to_pixels(for_tiles)
        planes = self.infer(batch)[0] * gain + offset
        planes = np.rint(np.nan_to_num(planes, copy=False).clip(0, 255)).astype(np.uint8)
        planes = planes.take(row.results, axis=1, mode="clip").take(column.results, axis=2, mode="clip")
        return planes[:: -1 if self.preprocessing.channels == "bgr" else 1].transpose(1, 2, 0)

    def _to_pixels(self, for_tiles: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
        """A gain and an offset. Without a range, the result is taken to be scaled as the input is."""
        if self.value_range is not None:
            black, white = self.value_range
            return np.array(255 / (white - black), np.float32), np.array(-255 * black / (white - black), np.float32)
        gain, offset = 1 / for_tiles.scale, for_tiles.mean
        return (gain, offset) if self.channels == 3 else (gain.mean(), offset.mean())

    def draw(self, frame: Frame, finding: np.ndarray) -> np.ndarray:
        return finding


def _with_alpha(picture: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The net has not seen it, so it is only brought to the picture's size."""
    height, width = picture.shape[:2]
    resized = Image.fromarray(alpha).resize((width, height), Image.Resampling.BILINEAR)
    return np.dstack([picture, np.asarray(resized)])


def enhance(
    net: Net,
    file: ImageSource,
    preprocessing: Preprocessing | None = None,
    *,
    blob: str | None = None,
    tile: TileSize = "auto",
    value_range: tuple[float, float] | None = None,
) -> np.ndarray:
    """The uint8 picture that the net makes of an image, as height x width x one channel or RGB.

    An image with transparency gives one more channel, for alpha. The image goes through in tiles of about `tile`
    pixels a side, or whole if that is None; "auto" takes tiles only where they give what the whole image would.
    `value_range` gives the results that stand for black and white.
    """
    task = Enhancing(net, preprocessing, blob, tile, value_range)
    return task.run(task.read(file))
