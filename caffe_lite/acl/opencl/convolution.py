"""The factory that picks each convolution's algorithm."""

import math
from operator import itemgetter
from typing import NamedTuple

from caffe_lite.acl.opencl import memory, tiles, tuning
from caffe_lite.acl.opencl.depthwise import WIDEST_KERNEL, Strip, depthwise, strips
from caffe_lite.acl.opencl.direct import direct
from caffe_lite.acl.opencl.recorder import Recorder
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.acl.opencl.winograd import product_of, winograd
from caffe_lite.core import settings
from caffe_lite.core.weights import Weights
from caffe_lite.ops import Epilogue, Tensor, Window
from caffe_lite.ops.tensor import Buffer

_STREAMED_ROWS = 3  # up to this many samples, a product is bound by reading its weights, and packing gains nothing
_WINOGRAD_SIDES = {(3, 3): (2, 4), (5, 5): (2, 4)}
_WINOGRAD_SIDES_IN_HALF = {(3, 3): (2,)}  # larger tiles magnify the rounding of the weights
_WINOGRAD_GROUPS = 4  # each group has launches of its own
_WINOGRAD_CHANNELS = 16


class Method(NamedTuple):
    side: int  # of Winograd's output tile; 0 for the direct method
    tile: tiles.Tile


def convolve(ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
    inputs, groups = weights.shape[1], x.shape[1] // weights.shape[1]
    whole_map = groups == 1 and out.shape[2:] == (1, 1) and x.shape[2:] == window.kernel == window.extent
    if whole_map and window.pad == (0, 0) and x.shape[0] <= _STREAMED_ROWS:
        _stream(ops, ops.contiguous(x), weights, epilogue, out)
        return

    def try_out(trial: Recorder, choice: Method | Strip) -> None:
        fused = epilogue._replace(residual=epilogue.residual and _stand_in(epilogue.residual))
        _record(trial, _stand_in(x), Weights(weights.array), window, fused, _stand_in(out), choice)

    choices: list[Method | Strip]
    narrow_groups = groups > 1 and out.shape[1] // groups < ops.variant.lanes
    if inputs == 1 and narrow_groups and window.kernel[1] <= WIDEST_KERNEL:
        choices = [*strips(ops.variant, window)]
    else:
        choices = [*methods(ops, groups, inputs, window, out.shape)]
    problem = x.shape, weights.shape, tuple(window), settings.switch("DIRECTCONV")
    choice = tuning.choose(ops, problem, choices, try_out)
    _record(ops, x, weights, window, epilogue, out, choice)


def methods(ops: Recorder, groups: int, inputs: int, window: Window, out_shape: tuple[int, ...]) -> list[Method]:
    """The most promising first."""
    (n, _, height, width), outputs, device, variant = out_shape, out_shape[1] // groups, ops.device, ops.variant
    product = tiles.Product(groups, n * height * width, inputs * math.prod(window.kernel), outputs)
    cycles = {Method(0, tile): time for tile, time in tiles.estimates(device, variant, product, True).items()}
    suits_winograd = window.stride == window.dilation == (1, 1) and min(inputs, outputs) >= _WINOGRAD_CHANNELS
    if suits_winograd and groups <= _WINOGRAD_GROUPS and not settings.switch("DIRECTCONV"):
        for side in (_WINOGRAD_SIDES_IN_HALF if ops.half else _WINOGRAD_SIDES).get(window.kernel, ()):
            product = product_of(side, window.kernel[0], inputs, (n, outputs, height, width))
            transforms = tiles.transform_estimate(device, variant, product)
            for tile, time in tiles.estimates(device, variant, product, False).items():
                cycles[Method(side, tile)] = groups * (time + transforms)
    return sorted(cycles, key=cycles.__getitem__)


def _stand_in(x: Tensor) -> Tensor:
    return Tensor(Buffer("opencl", x.buffer.count, half=x.buffer.half), x.shape, x.strides, x.offset)


def _record(
    ops: Recorder, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor, choice: Method | Strip
) -> None:
    if isinstance(choice, Strip):
        depthwise(ops, x, weights, window, epilogue, out, choice)
    elif not choice.side:
        direct(ops, x, weights, window, epilogue, out, choice.tile)
    else:
        x, inputs = ops.channels_last(x), weights.shape[1]
        groups = x.shape[1] // inputs
        outputs = out.shape[1] // groups
        for group in range(groups):
            share = slice(group * outputs, (group + 1) * outputs)
            own = weights if groups == 1 else weights.rearranged((group, groups, "group"), itemgetter(share))
            residual = epilogue.residual and epilogue.residual.narrow(1, share.start, outputs)
            fused, part = epilogue.select(share)._replace(residual=residual), out.narrow(1, share.start, outputs)
            winograd(ops, x.narrow(1, group * inputs, inputs), own, window, fused, part, *choice)


def _stream(ops: Recorder, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
    (samples, outputs), variant = out.shape[:2], ops.variant
    inputs, streams = x.count // samples, 1 if variant.is_gpu else 4
    arguments, _ = ops.epilogue_arguments(epilogue, out)
    rows = memory.packed(ops.device, weights, "rows", ops.half, lambda array: array)
    arguments |= {"x": x, "weights": rows, "samples": samples, "inputs": inputs}
    defines = vector_defines(variant.lanes, [inputs, x.offset]) | {"STREAMS": streams, "TEAM": variant.group}
    items = samples * -(-outputs // streams)
    launch = Launch(source("inner_product"), items, arguments, defines, variant.group, team=True)
    ops.add("streamed product", launch, 2 * out.count * inputs)
