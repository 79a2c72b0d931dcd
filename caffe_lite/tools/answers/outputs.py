"""Which blob holds a net's answer, and what the card says of it."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from caffe_lite.errors import CaffeError
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.cards.keys import Classes, Picture, Points, Segments
from caffe_lite.tools.running import blob_names

OfOneBlob = TypeVar("OfOneBlob", Classes, Segments, Picture, Points)


def output_keys(net: Net, kind: type[OfOneBlob], blob: str | None) -> OfOneBlob:
    """What the card says of the output. It says nothing of a blob that was chosen in the place of its own."""
    keys = card_of(net).output
    if blob is not None:
        return replace(keys, blob=blob) if isinstance(keys, kind) and is_described(net, blob) else kind(blob=blob)
    if keys is not None and not isinstance(keys, kind):
        raise CaffeError(f'the card gives the output the kind "{keys.kind}": use {keys.command}')
    return keys or kind()


def is_described(net: Net, blob: str) -> bool:
    """Whether it is the blob that the card's labels and output are about."""
    named = getattr(card_of(net).output, "blob", None)
    return blob == named if named else net.outputs == [blob]


def maker_of(net: Net, blob: str) -> Layer:
    """The last layer that writes it."""
    return [layer for layer in net.internals.wiring.layers if blob in layer.layer_param.top][-1]


def chosen_blob(net: Net, name: str | None, content: str, preferred: Sequence[str] = ()) -> str:
    """The name, checked; without one, the net's only output, or the only one from a layer of a preferred type."""
    names = blob_names(net, [] if name is None else [name])
    if len(names) > 1:
        names = [name for name in names if maker_of(net, name).type in preferred] or names
    if len(names) != 1:
        raise CaffeError(f"choose the blob that holds {content}; the net's outputs are {', '.join(net.outputs)}")
    kind = maker_of(net, names[0]).type
    if kind.endswith("DetectionOutput"):
        raise CaffeError(f'"{names[0]}" comes from a layer of type {kind}, and holds boxes, not {content}: use detect')
    return names[0]
