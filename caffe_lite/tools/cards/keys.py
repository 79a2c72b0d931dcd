"""The keys of a card, and what each may hold."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from caffe_lite.errors import CaffeError
from caffe_lite.formats.planes import Channels, Interpolation
from caffe_lite.tools.preprocessing import PARTS

VERSION = 1

Parts = dict[str, Any]  # arguments of Preprocessing
Count = Annotated[int, Meta(ge=1, le=1 << 16)]
Pixel = Annotated[int, Meta(ge=0)]
Length = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
# msgspec crashes on a union of a bounded number and a tuple of fixed length, so these pairs have bounds instead.
_PAIR = Meta(min_length=2, max_length=2)
Size = Count | Annotated[tuple[Count, ...], _PAIR]  # a square's side, or a height and a width
Anchor = Length | Annotated[tuple[Length, ...], _PAIR]  # in pixels of the input: a side, or a width and a height
Level = Annotated[tuple[Anchor, ...], Meta(min_length=1)]  # the anchors of each cell of one map


class _Keys(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, repr_omit_defaults=True):
    pass


class _Output(_Keys, frozen=True, tag_field="kind"):
    command: ClassVar[str] = "detect"  # that gives it

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def wrong_command(self) -> CaffeError:
        return CaffeError(f'the card gives the output the kind "{self.kind}": use {self.command}')


class Classes(_Output, frozen=True, tag="classes"):
    command = "classify"
    blob: str | None = None


class Segments(_Output, frozen=True, tag="segments"):
    command = "segment"
    blob: str | None = None
    threshold: float | None = None


class Picture(_Output, frozen=True, tag="picture"):
    command = "enhance"
    blob: str | None = None
    range: tuple[float, float] | None = None  # black and white


class Points(_Output, frozen=True, tag="points"):
    command = "landmarks"
    blob: str | None = None
    range: tuple[float, float] = (0, 1)  # the input's two edges
    order: Literal["xyxy", "xxyy"] = "xyxy"
    count: Count | None = None  # the first so many


class Anchored(_Output, frozen=True):
    strides: tuple[Length, ...] = ()
    anchors: tuple[Level, ...] = ()  # for each stride
    overlap: Share = 0.45


class Yolo(Anchored, frozen=True, tag="yolo"):
    blobs: tuple[str, ...] = ()
    softmax: bool = False  # over the classes, as in YOLOv2
    scale_x_y: Length = 1


class Ssd(Anchored, frozen=True, tag="ssd"):
    boxes: tuple[str, ...] | str = ()
    scores: tuple[str, ...] | str = ()
    points: tuple[str, ...] | str = ()
    variances: tuple[Length, Length] = (0.1, 0.2)  # of the centre, and of the size
    clip: bool = False  # whether an anchor is no larger than the input


class RetinaFace(Ssd, frozen=True, tag="retinaface"):
    variances: tuple[Length, Length] = (1, 1)


class TwoStage(_Output, frozen=True, tag="rcnn"):
    short_side: Count = 600
    long_side: Count = 1000
    deviations: tuple[Length, Length, Length, Length] = (1, 1, 1, 1)  # that training divided the offsets by
    overlap: Share = 0.3


Output = Classes | Segments | Picture | Points | Yolo | Ssd | RetinaFace | TwoStage


class Card(_Keys, frozen=True):
    """What a card says. Each key is an attribute, and is None if it is left out. A file is named by its whole path."""

    size: Size | None = None
    crop: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    resize: Count | None = None
    interpolation: Interpolation | None = None
    transpose: bool | None = None
    channels: Channels | None = None
    mean: float | tuple[float, ...] | str | None = None
    scale: float | tuple[float, ...] | str | None = None
    labels: tuple[str, ...] | str | None = None
    encoding: str | None = None  # of the labels' file
    output: Output | None = None

    def parts(self) -> Parts:
        """The arguments of Preprocessing that it gives."""
        parts = {part: getattr(self, part) for part in PARTS if getattr(self, part) is not None}
        return parts | {"size": (self.size, self.size)} if isinstance(self.size, int) else parts

    @property
    def input_size(self) -> tuple[int, int] | None:
        """The height and the width that the net is given."""
        size = self.parts().get("size")
        return size and (size[::-1] if self.transpose else size)
