"""Which blob holds a net's answer."""

from collections.abc import Sequence

from caffe_lite.errors import CaffeError
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.tools.running import blob_names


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
