"""The masks of BYPASSACL and LOGACL. The first thirteen classes are CaffeOnACL's."""

import re
from enum import IntFlag

EVERYTHING = 0xFFFFFFFF
MANUALS_EVERYTHING = 0xFFFF  # CaffeOnACL's manual bypasses all layers with this too


class Bypass(IntFlag):
    """The classes of layers, as the bits of BYPASSACL."""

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


class Log(IntFlag):
    """The low bits of LOGACL. Above them come the layers' bits, in the order of `Bypass`."""

    TIME = 0x1  # CaffeOnACL defines it and prints nothing for it
    ALLOCATE = 0x2
    RUN = 0x4
    CONFIGURE = 0x8
    TENSOR_COPY = 0x10


def log_bit(bit: int) -> int:
    """The bit in LOGACL of a class of layers."""
    return int(bit) << len(Log)


def c_integer(text: str) -> int | None:
    """A number as C's %i reads it: hexadecimal after 0x, octal after 0, else decimal. None if it is no number."""
    for pattern, base in ("0[xX][0-9a-fA-F]+", 16), ("0[0-7]*", 8), ("[1-9][0-9]{0,19}", 10):
        if re.fullmatch(f"[+-]?{pattern}", text.strip()):
            return int(text, base)
    return None
