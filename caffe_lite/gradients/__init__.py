"""Gradients with respect to blobs, for `Net.backward`. Nothing here is imported until one is asked for.

`walk` visits a net's layers, `rules` finds each one's formula, and the modules imported below hold the formulas.
"""

from caffe_lite.gradients import activations, arithmetic, linear, losses, normalising, resampling, routing  # noqa: F401
from caffe_lite.gradients.rules import backward_layer
from caffe_lite.gradients.walk import backward, set_output_diffs

__all__ = ["backward", "backward_layer", "set_output_diffs"]
