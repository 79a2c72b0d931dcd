"""Finds other heights and widths that a net takes."""

from collections.abc import Iterable
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.ops.window import Pair
from caffe_lite.plan.rehearsal import Rehearsal
from caffe_lite.support.shapes import Shape

Shapes = dict[str, Shape]  # by input

# Added to the height and the width. They are so large that even a net's smallest maps grow, each side in its own way.
_RECORDED = (2113, 70), (390, 259), (257, 130), (67, 2242), (515, 452), (196, 323)
_CHECKED = (1, 6), (38, 19)
_LONGEST_SEARCH = 256  # for a size that the net takes: many take only the multiples of their stride


class Planes(NamedTuple):
    """Heights and widths to give the images among a net's inputs."""

    images: list[str]
    recorded: list[Pair]
    checked: list[Pair]


def input_shapes(net: Net) -> Shapes:
    return {name: net.blobs[name].shape for name in net.inputs}


def rehearse(net: Net, shapes: Shapes) -> Rehearsal:
    wiring, executor = net.internals.wiring, net.internals.executor
    return Rehearsal(executor, {wiring.numbers[name]: shape for name, shape in shapes.items()}, executor.last)


def resized(inputs: Shapes, images: Iterable[str], plane: Pair) -> Shapes:
    return inputs | {name: (*inputs[name][:2], *plane) for name in images}


def find_planes(net: Net) -> Planes:
    """The images are the first input with four axes, and those of its size. CaffeError names the layer in the way."""
    inputs = input_shapes(net)
    maps = {name: shape[2:] for name, shape in inputs.items() if len(shape) == 4}
    if not maps:
        raise CaffeError(f"expected an input with four axes, found the shapes {inputs}")
    height, width = next(iter(maps.values()))
    images = [name for name, plane in maps.items() if plane == (height, width)]

    def first_taken(planes: Iterable[Pair]) -> Pair:
        for plane in planes:
            try:
                rehearse(net, resized(inputs, images, plane))
                return plane
            except CaffeError as error:
                refusal = CaffeError(f"at {plane[0]} x {plane[1]}, {error}")
        raise refusal

    def at_least(rows: int, columns: int) -> Pair:
        rows, _ = first_taken((rows + more, width) for more in range(_LONGEST_SEARCH))
        return first_taken((rows, columns + more) for more in range(_LONGEST_SEARCH))

    larger, recorded = (
        [at_least(height + rows, width + columns) for rows, columns in steps] for steps in (_CHECKED, _RECORDED)
    )
    smaller = at_least(max(height * 2 // 3, height - 99, 1), max(width * 3 // 4, width - 99, 1))
    return Planes(images, recorded, list(dict.fromkeys([(height, width), *larger, smaller])))
