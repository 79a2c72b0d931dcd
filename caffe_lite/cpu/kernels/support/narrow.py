"""Pointers into maps of a narrow dtype. Loads widen to float32, and stores narrow."""

from llvmlite import ir

from caffe_lite.cpu.kernels.support import halves
from caffe_lite.cpu.kernels.support.vector import BYTE, INT16, INT32, Int, Pointer, Vector, builder


class _Narrow(Pointer):
    def gather(self, lanes: int, stride: Int) -> Vector:
        values = Vector.full(lanes, 0).ir
        for lane in range(lanes):
            value = builder().extract_element((self + stride * lane).load(1).ir, INT32(0))
            values = builder().insert_element(values, value, INT32(lane))
        return Vector(values)

    def load_bits(self, count: int, kind: ir.IntType) -> Int:
        return Int(builder().load(self.to(ir.VectorType(kind, count)).ir, align=1))

    def store_bits(self, bits: Int) -> None:
        builder().store(bits.ir, self.to(bits.ir.type).ir, align=1)


class Halves(_Narrow):
    """To bfloat16."""

    def load(self, lanes: int) -> Vector:
        return (self.load_bits(lanes, INT16).widened(INT32) << 16).as_floats()

    def store(self, values: Vector) -> None:
        self.store_bits((halves.rounded(values) >> 16).truncated(INT16))


class Bytes(_Narrow):
    """To numbers from 0 to 255. A store drops the fraction, so whoever wants the nearest adds a half first."""

    @classmethod
    def at(cls, pointer: Pointer) -> "Bytes":
        return cls(pointer.to(BYTE).ir)

    def load_bytes(self, count: int) -> Int:
        return self.load_bits(count, BYTE)

    def load(self, lanes: int) -> Vector:
        return self.load_bytes(lanes).widened(INT32).converted()

    def store(self, values: Vector) -> None:
        self.store_bits(saturated(values))


def saturated(values: Vector) -> Int:
    """As bytes."""
    return values.at_most(255).at_least(0).whole().truncated(BYTE)


def typed(pointer: Pointer, dtype: str) -> Pointer:
    """The same address, as that of numbers of this dtype."""
    if dtype == "float32":
        return pointer
    return Halves(pointer.to(INT16).ir) if dtype == "bfloat16" else Bytes.at(pointer)
