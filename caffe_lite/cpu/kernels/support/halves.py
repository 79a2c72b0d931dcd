"""bfloat16: in maps, one value after another; in packed weights, two vectors to the words of one."""

from llvmlite import ir

from caffe_lite.cpu.kernels.support.vector import INT32, Int, Pointer, Vector, builder, choose

_HIGH = -(1 << 16)
_INT16 = ir.IntType(16)


def _rounded(values: Vector) -> Int:
    """To the nearest, ties to even, in the high half. Rounding must not turn a NaN into another value."""
    bits = values.as_bits()
    return choose(values <= values, bits + ((bits >> 16) & 1) + 0x7FFF, bits | (1 << 22))


class Halves(Pointer):
    """To bfloat16. Loads widen it to float32, and stores round."""

    def load(self, lanes: int) -> Vector:
        bits = builder().load(self.to(ir.VectorType(_INT16, lanes)).ir, align=2)
        return (Int(builder().zext(bits, ir.VectorType(INT32, lanes))) << 16).as_floats()

    def store(self, values: Vector) -> None:
        bits = builder().trunc((_rounded(values) >> 16).ir, ir.VectorType(_INT16, values.lanes))
        builder().store(bits, self.to(bits.type).ir, align=2)

    def gather(self, lanes: int, stride: Int) -> Vector:
        values = Vector.full(lanes, 0).ir
        for lane in range(lanes):
            value = builder().extract_element((self + stride * lane).load(1).ir, INT32(0))
            values = builder().insert_element(values, value, INT32(lane))
        return Vector(values)


def typed(pointer: Pointer, dtype: str) -> Pointer:
    """The same address, as that of numbers of this dtype."""
    return pointer if dtype == "float32" else Halves(pointer.to(_INT16).ir)


def pair(low: Vector, high: Vector) -> Vector:
    return (((_rounded(low) >> 16) & 0xFFFF) | (_rounded(high) & _HIGH)).as_floats()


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
