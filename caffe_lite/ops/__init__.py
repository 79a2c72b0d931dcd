"""The operations that layers are written in.

An operation computes nothing. It appends a node to the graph that is being recorded, and returns the value that the
node will make. docs/operations.md is the manual.
"""

from caffe_lite.ops.formula import at_least, at_most, exp, leaky, log, power, sigmoid, sqrt, tanh, where
from caffe_lite.ops.functions import (
    concatenate,
    convolve,
    copy,
    deconvolve,
    full,
    maximum,
    mean,
    pad,
    per_channel,
    pool,
    product,
    refuse_if,
    softmax,
    take,
    total,
)
from caffe_lite.ops.named_kernels import (
    connect_locally,
    interpolate,
    normalise_across_channels,
    pool_regions,
    positions_of_maxima,
    top_k,
    unpool,
)
from caffe_lite.ops.sampling import Taps, correlate, resample, sample, sparse_product
from caffe_lite.ops.value import Value, constant, elementwise
from caffe_lite.ops.window import Window

__all__ = [
    "Value", "Window", "at_least", "at_most", "concatenate", "connect_locally", "constant", "convolve", "copy",
    "deconvolve", "elementwise", "exp", "full", "interpolate", "leaky", "log", "maximum", "mean",
    "normalise_across_channels", "pad", "per_channel", "pool", "pool_regions", "positions_of_maxima", "power",
    "product", "refuse_if", "sigmoid", "softmax", "sqrt", "take", "tanh", "top_k", "total", "unpool", "where",
    "Taps", "correlate", "resample", "sample", "sparse_product",
]  # fmt: skip
