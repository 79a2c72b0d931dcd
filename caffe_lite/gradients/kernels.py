"""Runs part of a gradient on the tuned CPU kernels."""

import math
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.core.moments import Edits
from caffe_lite.core.options import Options, get_num_threads
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.gradients.step import Step
from caffe_lite.layer import Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.ops.value import Recorder
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.lowering import Plan, make_plan
from caffe_lite.support.memory import Block
from caffe_lite.support.recent import Recent
from caffe_lite.support.shapes import Shape

_REMEMBERED = 16  # shapes for each layer; DeepDream cycles through a handful of octaves


class _Plans(NamedTuple):
    revision: object  # the layer's settings and weights
    by_shape: Recent[Plan]


_plans: weakref.WeakKeyDictionary[Layer, _Plans] = weakref.WeakKeyDictionary()


def run_kernels(
    layer: OpsLayer, step: Step, formula: Callable[[Value], Value], values: np.ndarray, shape: Shape
) -> np.ndarray:
    """What `formula` makes of the values, in this shape. It is recorded once for a layer's shapes and weights."""
    result = Block.allocate(math.prod(shape))
    if not result.array.size:
        return result.array.reshape(shape)
    vars(layer).setdefault("settings_edits", Edits())  # from now on its settings have versions
    weights = [value.constant for value in layer.blob_values()]
    revision = layer.settings_version, layer.layer_param.SerializeToString(), weights
    plans = _plans.get(layer)
    if plans is None or plans.revision != revision:
        plans = _plans[layer] = _Plans(revision, Recent(_REMEMBERED))
    options = Options(get_num_threads(), direct_convolution=layer.current_options().direct_convolution)
    key = values.shape, shape, options, step.workspace
    plan = plans.by_shape.get(key)
    if plan is None:
        x = Value(values.shape)
        recorder = Recorder(options, CpuBackend)
        y = recorder.run(formula, x)
        graph = Graph(recorder.nodes, [x], [y])
        plan = plans.by_shape.add(
            key, make_plan(graph, options, step.workspace or Workspace(), {0: layer.message_title()})
        )
    plan.program.run([Block.copy_of(values), result])
    return result.array.reshape(shape)
