"""The types that numbers are stored in. Arithmetic and sums are always in float32."""

from typing import Final, Literal, NamedTuple

DType = Literal["float32", "bfloat16", "float16"]

FLOAT32: Final = "float32"
BFLOAT16: Final = "bfloat16"
FLOAT16: Final = "float16"

BYTES: dict[DType, int] = {FLOAT32: 4, BFLOAT16: 2, FLOAT16: 2}  # of one number


class Types(NamedTuple):
    """What a kernel multiplies."""

    inputs: DType
    weights: DType


FLOATS = Types(FLOAT32, FLOAT32)
