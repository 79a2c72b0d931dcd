"""Rewrites of a graph, which serve both sides. None crosses a side or drops an output, and each can be skipped."""

from collections.abc import Callable

from caffe_lite.backend.base import Backends
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.affine import fold_affine
from caffe_lite.plan.passes.chains import chain_rows
from caffe_lite.plan.passes.deconvolutions import convolve_sub_pixels
from caffe_lite.plan.passes.distribution import push_through_joins
from caffe_lite.plan.passes.epilogues import make_epilogues
from caffe_lite.plan.passes.groups import split_groups
from caffe_lite.plan.passes.joins import join_in_place
from caffe_lite.plan.passes.maps import merge_maps
from caffe_lite.plan.passes.maxima import floor_maxima
from caffe_lite.plan.passes.multipliers import repeat_inputs
from caffe_lite.plan.passes.narrow_groups import widen_groups
from caffe_lite.plan.passes.prologues import make_prologues
from caffe_lite.plan.passes.shuffles import fold_shuffles
from caffe_lite.plan.passes.strides import fold_strides
from caffe_lite.plan.passes.tails import make_tails
from caffe_lite.plan.passes.types import set_types
from caffe_lite.plan.passes.upsampling import upsample_by_rows

PASSES: list[Callable[[Graph, Backends], Graph]] = [
    push_through_joins,
    make_epilogues,
    floor_maxima,
    make_prologues,
    fold_affine,
    merge_maps,
    make_tails,
    fold_shuffles,
    upsample_by_rows,
    convolve_sub_pixels,
    repeat_inputs,
    fold_strides,
    split_groups,
    widen_groups,
    set_types,
    join_in_place,
    chain_rows,
]
