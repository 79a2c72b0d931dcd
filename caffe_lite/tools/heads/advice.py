"""Which keys a card needs, as far as the shapes of a net's raw outputs tell."""

import math
from collections import defaultdict

from caffe_lite.net import Net

_LEAST_STRIDE = 4  # a finer map is a picture or a segmentation
_LEAST_ROWS = 16


def keys_to_add(net: Net) -> str | None:
    """None if the outputs do not look like a detector's."""
    keys = _for_rows(net) or _for_maps(net)
    file = net.internals.wiring.card_file
    place = file.path if file else "a card"
    return keys and f'add "output": {{{keys}}} to {place}, in pixels of the input and with "version": 1 (docs/cards.md)'


def _for_rows(net: Net) -> str | None:
    shapes = [net.blobs[name].shape for name in net.outputs]
    is_listed = len(shapes) in (2, 3) and all(len(shape) == 3 and shape[1] == shapes[0][1] for shape in shapes)
    if not is_listed or shapes[0][1] < _LEAST_ROWS or not any(shape[2] == 4 for shape in shapes):
        return None
    return '"kind": "ssd", "strides": [8, 16, ...], "anchors": [[SIDE, ...], [SIDE, ...], ...]'


def _for_maps(net: Net) -> str | None:
    channels = _channels_by_stride(net)
    if not channels or min(channels) < _LEAST_STRIDE:
        return None
    strides = sorted(channels, reverse=True)
    counts = [sorted(channels[stride]) for stride in strides]
    if all(len(own) == 1 for own in counts):
        is_yolo = all(own == counts[0] for own in counts) and _may_be_yolo(counts[0][0], len(counts))
        kind, anchor = "yolo" if is_yolo else None, "[WIDTH, HEIGHT]"
    elif all(own == [own[0], 2 * own[0], 5 * own[0]] for own in counts):
        kind, anchor = "retinaface", "SIDE"
    else:
        is_ssd = len(counts) > 1 and all(len(own) == 2 and any(count % 4 == 0 for count in own) for own in counts)
        kind, anchor = "ssd" if is_ssd else None, "SIDE"
    anchors = ", ".join([f"[{anchor}, ...]"] * len(strides))
    return kind and f'"kind": "{kind}", "strides": {strides}, "anchors": [{anchors}]'


def _may_be_yolo(channels: int, maps: int) -> bool:
    """Each of 3 or 5 anchors has five numbers and a class or more. One map alone may as well be a segmentation."""
    per_anchor = [channels // anchors for anchors in (3, 5) if channels % anchors == 0]
    return any(count > 5 for count in per_anchor) if maps > 1 else any(count in (6, 25, 85) for count in per_anchor)


def _channels_by_stride(net: Net) -> dict[int, list[int]]:
    shapes = [net.blobs[name].shape for name in (*net.inputs[:1], *net.outputs)]
    channels = defaultdict(list)
    if net.inputs and all(len(shape) == 4 and min(shape) > 0 for shape in shapes) and max(s[3] for s in shapes[1:]) > 1:
        for shape in shapes[1:]:
            channels[2 ** round(math.log2(max(shapes[0][3] / shape[3], 1)))].append(shape[1])
    return channels
