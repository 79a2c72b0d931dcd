"""The types that numbers are stored in. Products of int8 are summed in int32, and all else is done in float32."""

from typing import Final, Literal, NamedTuple

DType = Literal["float32", "bfloat16", "float16", "int8"]

FLOAT32: Final = "float32"
BFLOAT16: Final = "bfloat16"
FLOAT16: Final = "float16"
INT8: Final = "int8"  # weights have a sign, and a map's bytes have an Encoding

BYTES: dict[DType, int] = {FLOAT32: 4, BFLOAT16: 2, FLOAT16: 2, INT8: 1}  # of one number


class Types(NamedTuple):
    """What a kernel multiplies."""

    inputs: DType
    weights: DType


FLOATS = Types(FLOAT32, FLOAT32)
INTEGERS = Types(INT8, INT8)
