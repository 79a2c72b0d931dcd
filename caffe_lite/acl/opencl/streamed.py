"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.acl.opencl.launcher import Launcher
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.ops.algorithms import Algorithm, Convolution, best_if_it_applies
from caffe_lite.support.shapes import ceil_div


def _lower(backend: Launcher, convolution: Convolution, _: None) -> None:
    x, weights, _window, epilogue, out, _prologue = convolution
    x = backend.contiguous(x)
    variant = backend.variant
    samples, outputs = out.shape[:2]
    inputs = x.count // samples
    streams = 1 if variant.is_gpu else 4
    arguments, _spacings, defines = backend.finishing(epilogue, out)
    arguments |= {"x": x, "weights": backend.uploaded(weights, np.asarray), "samples": samples, "inputs": inputs}
    defines |= vector_defines(variant.lanes, [inputs, x.offset]) | {"STREAMS": streams, "TEAM": variant.group}
    items = samples * ceil_div(outputs, streams)
    launch = Launch(source("inner_product"), items, arguments, defines, variant.group, team=True)
    backend.add("streamed product", launch, convolution.flops)


STREAMED = Algorithm("streamed", lambda backend, problem: problem.is_few_rows, best_if_it_applies, _lower)
