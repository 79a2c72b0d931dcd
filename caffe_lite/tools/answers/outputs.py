"""Which blob holds a net's answer, and what the card says of it."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from caffe_lite.errors import CaffeError
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.tools.cards import Card, card_of
from caffe_lite.tools.cards.keys import Classes, Picture, Points, Segments
from caffe_lite.tools.running import blob_names

OfOneBlob = TypeVar("OfOneBlob", Classes, Segments, Picture, Points)


def card_for(net: Net, blob: str | None) -> Card:
    """The net's card. Its labels and its output say nothing of a blob that was chosen in the place of its own."""
    card = card_of(net)
    named = getattr(card.output, "blob", None)
    described = [named] if named else net.outputs
    return card if blob is None or described == [blob] else replace(card, labels=None, output=None)


def output_keys(card: Card, kind: type[OfOneBlob], blob: str | None) -> OfOneBlob:
    """What the card says of the output. A blob that was chosen may be taken for another kind than the card's."""
    keys = card.output
    if blob is not None:
        return replace(keys, blob=blob) if isinstance(keys, kind) else kind(blob=blob)
    if keys is not None and not isinstance(keys, kind):
        raise keys.wrong_command()
    return keys or kind()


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
