"""Rewrites of a graph, which serve both sides. None crosses a side or drops an output, and each can be skipped."""

from collections.abc import Callable

from caffe_lite.ops.backend import Backends
from caffe_lite.ops.graph import Graph
from caffe_lite.plan.passes.affine import fold_affine
from caffe_lite.plan.passes.chains import chain_rows
from caffe_lite.plan.passes.deconvolutions import convolve_sub_pixels
from caffe_lite.plan.passes.epilogues import make_epilogues
from caffe_lite.plan.passes.groups import split_groups
from caffe_lite.plan.passes.joins import join_in_place
from caffe_lite.plan.passes.maps import merge_maps
from caffe_lite.plan.passes.multipliers import repeat_inputs
from caffe_lite.plan.passes.strides import fold_strides

PASSES: list[Callable[[Graph, Backends], Graph]] = [
    make_epilogues,
    fold_affine,
    merge_maps,
    convolve_sub_pixels,
    repeat_inputs,
    fold_strides,
    split_groups,
    join_in_place,
    chain_rows,
]
