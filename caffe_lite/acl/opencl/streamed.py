"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.launcher import Launcher, any_inputs
from caffe_lite.acl.opencl.product import add_up_parts
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import vector_defines
from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem, best_if_it_applies, has_few_rows
from caffe_lite.core.dtypes import DType
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.inner_product import SKIPPING_BLOCK, can_skip, columns_of
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import ceil_div, round_up


def _stream(backend: Launcher, convolution: Convolution, _: None) -> None:
    x, out = backend.contiguous(convolution.x), convolution.destination.out
    variant = backend.variant
    samples, outputs = out.shape[:2]
    inputs = x.count // samples
    backend.require_short_loops(inputs / variant.group / variant.lanes)
    streams = 1 if variant.is_gpu else 4
    arguments, _spacings, defines = backend.finishing(convolution.destination)
    arguments |= {"x": x, "weights": backend.uploaded(convolution, np.asarray), "samples": samples, "inputs": inputs}
    defines |= vector_defines(variant.lanes, [inputs, x.offset]) | {"STREAMS": streams, "TEAM": variant.group}
    items = samples * ceil_div(outputs, streams)
    launch = Launch(source("inner_product"), items, arguments, defines, variant.group, team=True)
    backend.add("streamed product", launch, convolution.problem.flops)


def _can_skip(backend: Launcher, problem: Problem) -> bool:
    return not backend.variant.is_gpu and can_skip(backend, problem)


def _upload_columns(weights: Weights, device: Device, dtype: DType, width: int) -> memory.Memory:
    return memory.upload(device, columns_of(weights, width), dtype)


def _skip_zeros(backend: Launcher, convolution: Convolution, _: None) -> None:
    x, out = convolution.x, convolution.destination.out
    label, width = "zero-skipping product", round_up(out.count, LINE)
    sums = backend.empty((ceil_div(x.count, SKIPPING_BLOCK), width))
    arguments: dict[str, object] = {"x": backend.contiguous(x), "inputs": x.count, "width": width, "y": sums}
    dtype = convolution.problem.types.weights
    arguments["weights"] = backend.packed(convolution.weights, _upload_columns, backend.device, dtype, width)
    defines = vector_defines(backend.variant.lanes, []) | {"BLOCK": SKIPPING_BLOCK}
    launch = Launch(source("skipping_product"), sums.shape[0], arguments, defines, 1)
    backend.add(label, launch, convolution.problem.flops)
    add_up_parts(backend, label, sums, convolution.destination)


STREAMED = Algorithm("streamed", has_few_rows, best_if_it_applies, any_inputs, _stream)
SKIPPING = Algorithm("skipping", _can_skip, best_if_it_applies, any_inputs, _skip_zeros)
