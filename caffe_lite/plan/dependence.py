"""Which values of its inputs a node's result depends on. Where that is in doubt, the answer is "more"."""

import math
from collections.abc import Collection, Iterable, Sequence

from caffe_lite.ops import nodes
from caffe_lite.ops.value import Map, Node, Value, View

_OF_ONE_SAMPLE = (
    Map, View, nodes.Check, nodes.ConnectLocally, nodes.Convolve, nodes.Correlate, nodes.Deconvolve, nodes.Interpolate,
    nodes.NormaliseAcrossChannels, nodes.Pool, nodes.PositionsOfMaxima, nodes.Product, nodes.Unpool,
)  # fmt: skip


def mixes_samples(recorded: Iterable[Node], inputs: Collection[Value], samples: int) -> bool:
    """Whether a result may depend on another sample, or on its own place. The inputs' axis 0 has `samples`, above 1."""
    of_samples = set(inputs)  # the values in which each sample has its own rows of axis 0
    uniform: set[Value] = set()
    for node in recorded:
        if isinstance(node.work, nodes.Fill):
            uniform.add(node.out)
        if of_samples.isdisjoint(node.inputs):
            continue
        rank = len(node.out.shape)
        others = [value for value in node.inputs if value not in of_samples and value not in uniform]
        if any(len(value.shape) == rank and value.shape[:1] != (1,) for value in others):
            return True
        if not _keeps_rows_apart(node, [value for value in node.inputs if value in of_samples], samples):
            return True
        of_samples.add(node.out)
    return False


def _keeps_rows_apart(node: Node, inputs: Sequence[Value], samples: int) -> bool:
    work, out = node.work, node.out.shape
    if isinstance(work, nodes.Copy) or (isinstance(work, View) and work.kind == "reshape"):
        return bool(out) and out[0] % samples == 0
    if any(value.shape[:1] != out[:1] for value in inputs):
        return False
    if isinstance(work, View) and work.kind != "broadcast":
        first = work.arguments[0]  # the axis that it works along, or that a permutation puts first
        return first == 0 if work.kind == "permute" else first != 0
    if any(len(value.shape) != len(out) for value in inputs):
        return False
    if isinstance(work, nodes.Reduce):
        return 0 not in work.axes
    if isinstance(work, nodes.Softmax | nodes.Join | nodes.Gather):
        return work.axis != 0
    if isinstance(work, nodes.Pad):
        return work.before[0] == 0
    return isinstance(work, _OF_ONE_SAMPLE)


def sees_whole_image(small: Sequence[Node], large: Sequence[Node]) -> bool:
    """Whether a layer's pixels depend on the image as a whole, from its nodes for an image and for a larger one."""
    if len(large) > len(small):  # it takes a step for each row or column
        return True
    if max(map(_terms, large), default=0) > max(map(_terms, small), default=0):
        return True
    if any(isinstance(node.work, nodes.Sample) for node in large):  # it may fetch a pixel from anywhere
        return True
    return _corner_to_corner_steps(small) != _corner_to_corner_steps(large)


def _terms(node: Node) -> int:
    """How many values one result is made from, for the nodes where that can follow the input's size."""
    work = node.work
    if isinstance(work, nodes.Reduce):
        return math.prod(node.inputs[0].shape[axis] for axis in work.axes)
    if isinstance(work, nodes.Softmax | nodes.TopK):
        return node.inputs[0].shape[work.axis]
    if isinstance(work, nodes.Pool):
        return math.prod(work.window.kernel)
    return 1


def _corner_to_corner_steps(recorded: Sequence[Node]) -> list[float]:
    """Unless these are the same at any size, such interpolation reads other places in a tile than in the whole."""
    return [
        (size - 1) / max(out_size - 1, 1)
        for node in recorded
        if isinstance(node.work, nodes.Interpolate)
        for size, out_size in zip(node.inputs[0].shape[2:], node.out.shape[2:])
    ]
