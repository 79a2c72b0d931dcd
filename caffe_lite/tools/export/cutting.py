"""Which layers are exported, and which blobs are then the outputs."""

from typing import NamedTuple

from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.tools.export.whole_layers import obstacle
from caffe_lite.tools.nets.blueprint import INPUT_TYPES

_NAMES_SHOWN = 5


class Cut(NamedTuple):
    positions: list[int]  # of the layers that stay
    outputs: list[str]
    left_out: list[Layer]
    obstacles: list[str]  # the layers among those that stay which cannot be expressed, each with the reason


def cut(net: Net, before: str | None, unsupported: bool) -> Cut:
    """End the net before a layer.

    With `unsupported`, also drop what ONNX cannot express, what lists detections, and all that needs either.
    """
    names = [layer.name for layer in net.layers]
    if before is not None and before not in names:
        raise CaffeError(f'there is no layer "{before}" to cut before{did_you_mean(before, names)}')
    positions, obstacles = [], []
    lost: set[Storage] = set()  # memory that a dropped layer would have written
    listed: set[int] = set()  # the blobs that hold detections
    wiring = net.internals.wiring
    for position, (layer, bottoms, tops) in enumerate(wiring.links[: None if before is None else names.index(before)]):
        reason = obstacle(layer)
        reads_detections = bool(tops and listed.intersection(bottoms))
        if layer.lists_detections or (reads_detections and _is_automatic(layer)):
            listed.update(tops)
        elif reads_detections:
            reason = "it reads detections, whose number only a pass can tell"
        needs_lost = any(wiring.blobs[number].storage in lost for number in bottoms)
        if reason and not unsupported:
            obstacles.append(f'layer "{layer.name}" ({layer.type}): {reason}')
        elif unsupported and (reason or layer.lists_detections or needs_lost):
            lost.update(wiring.blobs[number].storage for number in tops)
        else:
            positions.append(position)
    left_out = [net.layers[position] for position in sorted({*range(len(names))} - {*positions})]
    is_as_given = not left_out and all(layer.type != "MemoryData" for layer in net.layers)  # its labels are no output
    outputs = net.outputs if is_as_given else _loose_ends(net, positions)
    if len(obstacles) > _NAMES_SHOWN:
        obstacles[_NAMES_SHOWN:] = [f"and {len(obstacles) - _NAMES_SHOWN} more"]
    return Cut(positions, outputs, [layer for layer in left_out if not _is_automatic(layer)], obstacles)


def _is_automatic(layer: Layer) -> bool:
    """Whether it is a Split that the definition did not have."""
    return layer.type == "Split" and all(top.startswith(f"{layer.name}_") for top in layer.layer_param.top)


def _loose_ends(net: Net, positions: list[int]) -> list[str]:
    """The blobs that nothing reads any more, under their names in the definition. An untouched input is of no use."""
    unread: dict[str, str] = {}  # each with the blob that it is a copy of
    computed = set()
    for layer in (net.layers[position] for position in positions):
        param = layer.layer_param
        originals = [unread.pop(bottom, bottom) for bottom in param.bottom]
        unread.update((top, originals[0] if _is_automatic(layer) else top) for top in param.top)
        if layer.type not in INPUT_TYPES:
            computed.update(param.top)
    return sorted(computed.intersection(unread.values()))
