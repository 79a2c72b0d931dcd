"""What `inspect` reports."""

from dataclasses import dataclass, field

from caffe_lite.support.shapes import Shape

VALUE_BYTES = 4


@dataclass
class LayerSummary:
    name: str
    type: str
    bottoms: list[str]
    tops: list[str]
    shapes: list[Shape] | None = None  # of the tops; None if the layer could not be set up
    parameter_shapes: list[Shape] = field(default_factory=list)
    parameters: int = 0
    flops: int = 0  # of its sums of products, with a multiply-add as two
    side: str | None = None  # these three are None unless the whole model could be set up
    precision: str | None = None
    reason: str | None = None


@dataclass
class CopySummary:
    layer: str  # that it is made for, or whose top is stored
    to: str  # the side
    bytes: int


@dataclass
class Inspection:
    name: str = ""
    format: str = ""
    forks: dict[str, list[str]] = field(default_factory=dict)  # each with the layer types and fields that show it
    inputs: dict[str, Shape | None] = field(default_factory=dict)
    outputs: dict[str, Shape | None] = field(default_factory=dict)
    layers: list[LayerSummary] = field(default_factory=list)
    parameters: int = 0
    flops: int = 0
    parameter_bytes: int = 0
    blob_bytes: int = 0  # if every blob is read
    problems: list[str] = field(default_factory=list)  # each stops the model from loading
    notes: list[str] = field(default_factory=list)
    is_weights_alone: bool = False  # then there are no settings, and so no shapes of blobs and no FLOPs
    copies: list[CopySummary] = field(default_factory=list)  # between the sides, in one pass
    card: str | None = None  # its path, if the model has one
