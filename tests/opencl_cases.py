"""Every convolution method and every other kernel on small cases, in any variant.

As a script, `opencl_cases.py VARIANT PRECISION [--all]` runs them and prints the kernels used. That is what goes
under Oclgrind. Without --all, each method gets one of its tiles.
"""

import os
import sys
from unittest import mock

from support import layer, source

import caffe_lite as caffe
from caffe_lite.acl.opencl import devices, tuning
from caffe_lite.cpu import inner_product
from caffe_lite.tools.devices import check_net
from caffe_lite.tools.nets.samples import KERNEL_NETS

VARIABLE = "CAFFE_LITE_OPENCL_VARIANT"


def convolution(shape, outputs, kernel, **settings):
    """With a whole epilogue, and written into a Concat."""
    param = {"num_output": outputs, "kernel_size": [kernel], "pad": [kernel // 2], **settings}
    return [
        source("x", shape),
        source("r", (shape[0], outputs, *shape[2:])),
        layer("Convolution", "x", "a", convolution_param=param),
        layer("Scale", "a", "b"),
        layer("Eltwise", "b r", "c"),
        layer("PReLU", "c", "d"),
        layer("Concat", "x d", "y"),
    ]


CONVOLUTIONS = {
    "whole vectors": convolution((1, 16, 5, 6), 16, 3),
    "ragged groups": convolution((2, 34, 3, 5), 38, 3, group=2),
    "5x5": convolution((1, 16, 5, 3), 16, 5),
    "pointwise": convolution((2, 68, 3, 3), 36, 1),
    "first layer": convolution((1, 3, 5, 5), 5, 5),
    "dilated": convolution((1, 8, 5, 4), 2, 3, dilation=[2], pad=[2]),
    "depthwise": convolution((1, 10, 4, 9), 20, 3, group=10),
}
QUICK = ["whole vectors"]
SKIPPING = [
    source("x", (1, 300)),
    layer("ReLU", "x", "r"),
    layer("InnerProduct", "r", "y", inner_product_param={"num_output": 21}),
]


def method(choice):
    """The side of Winograd's output tile, or 0, and the product's tile, or None."""
    if choice.algorithm.name == "winograd":
        return choice.variant
    return 0, choice.variant if choice.algorithm.name == "direct" else None


def family(choice):
    """Choices of one family run the same kernels, and differ only in sizes."""
    side, tile = method(choice)
    return tile and (side, tile.across > 0, tile.splits > 1)


def verdicts(name, key=family):
    """A verdict for the first choice with each key. No cost model has a say, so small cases reach every method."""
    offered = {}

    def forced(backend, convolution, choices):
        offered.update({key(choice): choice for choice in reversed(choices)})
        return list(offered.values())[len(found)]

    found = []
    with mock.patch.object(tuning, "choose", forced):
        while not found or len(found) < len(offered):
            verdict = check_net(name, CONVOLUTIONS[name])
            found.append((list(offered.values())[len(found)], verdict))
    return found


def every_tile(choice):
    side, tile = method(choice)
    return (side, tile._replace(splits=tile.splits > 1)) if tile else choice.variant


def main(variant, precision, *options):
    os.environ[VARIABLE] = variant
    caffe.set_precision(precision)
    thorough = "--all" in options
    device = devices.require_device()
    with mock.patch.object(device, "program", wraps=device.program) as built:
        found = [(name, check_net(name, layers)) for name, layers in KERNEL_NETS.items()]
        with mock.patch.object(inner_product, "_is_worth_skipping", lambda problem: True):
            found.append(("skipping", check_net("skipping", SKIPPING)))
        for name in CONVOLUTIONS if thorough else QUICK:
            found += verdicts(name, every_tile if thorough and name in QUICK else family)
    for case, verdict in found:
        assert verdict.passed, (case, verdict)
    print(f"{len(found)} cases on {device.name}:", *sorted({call.args[0] for call in built.call_args_list}))


if __name__ == "__main__":
    main(*sys.argv[1:])
