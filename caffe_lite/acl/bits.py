"""The bit of each class of layers in a bypass mask. The first thirteen are CaffeOnACL's."""

from enum import IntFlag


class Bypass(IntFlag):
    ABSVAL = 0x1
    BNLL = 0x2
    CONV = 0x4
    FC = 0x8
    LRN = 0x10
    POOLING = 0x20
    RELU = 0x40
    SIGMOID = 0x80
    SOFTMAX = 0x100
    TANH = 0x200
    LC = 0x400
    BN = 0x800
    CONCAT = 0x1000
    DECONV = 0x2000
    SCALE = 0x4000  # Scale, Bias, Axpy
    ELTWISE = 0x8000
    ACTIVATION = 0x10000  # every other function of one value: PReLU, ReLU6, ELU, Power and so on
    RESIZE = 0x20000  # ResizeNearest, Upsample, Interp
    LAYOUT = 0x40000  # layers that only move, pick or name values
    NORMALIZE = 0x80000  # Normalize, MVN
    REDUCE = 0x100000  # Reduction, ArgMax
    RECURRENT = 0x200000
    DETECTION = 0x400000  # priors and region pooling
