"""Which keys a card needs, as far as the shapes of a net's raw outputs tell."""

import math
from collections import defaultdict

from caffe_lite.net import Net
from caffe_lite.tools.answers.outputs import maker_of

_LEAST_STRIDE = 4  # a finer map is a picture or a segmentation
_LEAST_ROWS = 16


def keys_to_add(net: Net) -> str | None:
    """None if the outputs do not look like a detector's."""
    keys = _for_rows(net) or _for_maps(net)
    file = net.internals.wiring.card_file
    place = file.path if file else "a card"
    return keys and f'put {{"version": 1, "output": {{{keys}}}}} in {place}, with the sizes in pixels of the input'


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
    kind = _kind_of([sorted(channels[stride]) for stride in strides])
    if kind is None or (
        kind == "yolo" and any(maker_of(net, name).type in ("Softmax", "ArgMax") for name in net.outputs)
    ):
        return None
    anchors = ["[[WIDTH, HEIGHT], ...]" if kind == "yolo" else "[SIDE, ...]"] * len(strides)
    return f'"kind": "{kind}", "strides": {strides}, "anchors": [{", ".join(anchors)}]'


def _kind_of(levels: list[list[int]]) -> str | None:
    """From the channels of each stride's maps, the fewest first."""
    if all(own == levels[0][:1] for own in levels):
        return "yolo" if _may_be_yolo(levels[0][0], len(levels)) else None
    if all(own == [own[0], 2 * own[0], 5 * own[0]] for own in levels):  # two scores, four offsets and five points
        return "retinaface"
    has_pairs = all(len(own) == 2 and any(count % 4 == 0 for count in own) for own in levels)
    return "ssd" if has_pairs and len(levels) > 1 else None


def _may_be_yolo(channels: int, maps: int) -> bool:
    """Each of 3 or 5 anchors has five numbers and a class or more. One map alone may as well be a segmentation."""
    per_anchor = [channels // anchors for anchors in (3, 5) if channels % anchors == 0]
    return any(count > 5 for count in per_anchor) if maps > 1 else any(count in (6, 25, 85) for count in per_anchor)


def _channels_by_stride(net: Net) -> dict[int, list[int]]:
    """Empty unless every output is a map."""
    shapes = [net.blobs[name].shape for name in (*net.inputs[:1], *net.outputs)]
    if not net.inputs or not all(len(shape) == 4 and min(shape) > 0 for shape in shapes):
        return {}
    image, *maps = shapes
    channels = defaultdict(list)
    for shape in maps:
        channels[2 ** round(math.log2(max(image[3] / shape[3], 1)))].append(shape[1])
    return channels if any(shape[3] > 1 for shape in maps) else {}
