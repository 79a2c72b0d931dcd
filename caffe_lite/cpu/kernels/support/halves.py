"""Arithmetic on bfloat16. In packed weights, two vectors share the words of one."""

from llvmlite import ir

from caffe_lite.cpu.kernels.support.vector import Int, Vector, builder, choose

_HIGH = -(1 << 16)


def rounded(values: Vector) -> Int:
    """To the nearest, ties to even, in the high half. Rounding must not turn a NaN into another value."""
    bits = values.as_bits()
    return choose(values <= values, bits + ((bits >> 16) & 1) + 0x7FFF, bits | (1 << 22))


def pair(low: Vector, high: Vector) -> Vector:
    return (((rounded(low) >> 16) & 0xFFFF) | (rounded(high) & _HIGH)).as_floats()


def unpair(words: Vector) -> tuple[Vector, Vector]:
    return (words.as_bits() << 16).as_floats(), (words.as_bits() & _HIGH).as_floats()


def dot(a: Vector, b: Vector, total: Vector) -> Vector:
    """Add the products of both halves, by AVX-512's instruction. LLVM's name for it differs between versions."""
    kind = ir.FunctionType(total.ir.type, [total.ir.type] * 3)
    return Vector(builder().asm(kind, "vdpbf16ps $3, $2, $0", "=v,0,v,v", [total.ir, a.ir, b.ir], side_effect=False))


def portable_dot(a: Vector, b: Vector, total: Vector) -> Vector:
    """The same on any processor, so that all around the instruction can be tested anywhere."""
    for x, y in zip(unpair(a), unpair(b)):
        total = x.multiply_add(y, total)
    return total
