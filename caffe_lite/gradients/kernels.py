"""Runs part of a gradient on the tuned CPU kernels."""

import math
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core import settings
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.backend import CpuOps
from caffe_lite.gradients.step import Step
from caffe_lite.layer import Layer
from caffe_lite.ops import Ops, Tensor
from caffe_lite.ops.program import Program, Workspace
from caffe_lite.plan.stage import Recent
from caffe_lite.support.memory import Block

_REMEMBERED = 16  # shapes for each layer; DeepDream cycles through a handful of octaves


class _Recordings(NamedTuple):
    weights: tuple[Weights, ...]
    programs: Recent[Program]


_recordings: weakref.WeakKeyDictionary[Layer, _Recordings] = weakref.WeakKeyDictionary()


def run_kernels(
    step: Step,
    record: Callable[[Ops, Tensor], Tensor],
    values: np.ndarray,
    shape: Shape,
    weights: tuple[Weights, ...] = (),
) -> np.ndarray:
    """What `record` makes of the values, which has this shape. A layer is recorded once for its shapes and weights."""
    source, result = Block.allocate(values.size), Block.allocate(math.prod(shape))
    source.array.reshape(values.shape)[...] = values
    workspace, threads = step.workspace, settings.get_num_threads()

    def make() -> Program:
        program = Program(workspace or Workspace(), "float32", threads)
        x, out = (Tensor.over(program.bind(math.prod(sizes)), sizes) for sizes in (values.shape, shape))
        ops = CpuOps(program)
        ops.send(ops.reshape(record(ops, x), shape), out)
        program.link()
        return program

    if step.layer not in _recordings or _recordings[step.layer].weights != weights:
        _recordings[step.layer] = _Recordings(weights, Recent(_REMEMBERED))
    if result.array.size:
        _recordings[step.layer].programs.get((values.shape, shape, workspace, threads), make).run([source, result])
    return result.array.reshape(shape)
