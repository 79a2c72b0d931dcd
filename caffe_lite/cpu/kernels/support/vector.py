"""Vector code, written with Python's operators.

Numba will not keep a tile of sums in vector registers by itself. A function of the values below runs once, when it is
compiled, and every operation writes LLVM IR. So Python's `for` and `if` unroll and specialise, and `control.py` has
the loops and branches that run. The IR names no instruction set.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from llvmlite import ir

WORD, INT32, INT16, BYTE = map(ir.IntType, (64, 32, 16, 8))
FLOAT = ir.FloatType()

_builders: list[ir.IRBuilder] = []  # one function is compiled at a time


@contextmanager
def writing_to(current: ir.IRBuilder) -> Iterator[None]:
    _builders.append(current)
    try:
        yield
    finally:
        _builders.pop()


def builder() -> ir.IRBuilder:
    return _builders[-1]


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    module, kind = builder().module, ir.FunctionType(result, [argument.type for argument in arguments])
    return builder().call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


class Register:
    """What one instruction gives."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    def like(self, other: Any) -> ir.Value:
        """Another value, or a Python number of this one's type."""
        return other.ir if isinstance(other, Register) else ir.Constant(self.ir.type, other)

    def shuffle(self: Same, lanes: Sequence[int], other: Same | None = None) -> Same:
        """Of a vector. Lanes past its own are the other's."""
        order = ir.VectorType(INT32, len(lanes))(list(lanes))
        return type(self)(builder().shuffle_vector(self.ir, (other or self).ir, order))


Same = TypeVar("Same", bound=Register)


def _operator(instruction: str, reverse: bool = False, **options: Any) -> Callable[[Same, Any], Same]:
    def apply(self: Same, other: Any) -> Same:
        operands = (self.like(other), self.ir) if reverse else (self.ir, self.like(other))
        return type(self)(getattr(builder(), instruction)(*operands, **options))

    return apply


def _comparison(instruction: str, relation: str) -> Callable[[Register, Any], Int]:
    return lambda self, other: Int(getattr(builder(), instruction)(relation, self.ir, self.like(other)))


class Int(Register):
    """An integer, a truth value, or a vector of either."""

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reverse=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")  # of values that are not negative
    __and__, __or__, __lshift__, __rshift__ = _operator("and_"), _operator("or_"), _operator("shl"), _operator("ashr")
    __xor__ = _operator("xor")
    equals, differs = _comparison("icmp_signed", "=="), _comparison("icmp_signed", "!=")
    __lt__, __le__ = _comparison("icmp_signed", "<"), _comparison("icmp_signed", "<=")
    __gt__, __ge__ = _comparison("icmp_signed", ">"), _comparison("icmp_signed", ">=")

    def is_index(self, size: Int) -> Int:
        """Whether 0 <= self < size."""
        return Int(builder().icmp_unsigned("<", self.ir, size.ir))

    def multiply_add(self, factor: Any, addend: Any) -> Int:
        return self * factor + addend

    def lowest_bit(self) -> Int:
        """The position of the lowest 1. There must be one."""
        return Int(call("llvm.cttz.i64", WORD, self.ir, ir.IntType(1)(1)))

    def bit_count(self) -> Int:
        return Int(call("llvm.ctpop.i64", WORD, self.ir))

    def widened(self, kind: ir.IntType) -> Int:
        """Each lane, with zeros before it."""
        return Int(builder().zext(self.ir, ir.VectorType(kind, self.ir.type.count)))

    def truncated(self, kind: ir.IntType) -> Int:
        return Int(builder().trunc(self.ir, ir.VectorType(kind, self.ir.type.count)))

    def converted(self) -> Vector:
        """Each lane's value, in float32."""
        return Vector(builder().sitofp(self.ir, ir.VectorType(FLOAT, self.ir.type.count)))

    def as_pointer(self) -> Pointer:
        return Pointer(builder().inttoptr(self.ir, FLOAT.as_pointer()))

    def as_words(self) -> Words:
        return Words(builder().inttoptr(self.ir, WORD.as_pointer()))

    def as_number(self) -> Vector:
        return Vector(builder().bitcast(builder().sitofp(self.ir, FLOAT), ir.VectorType(FLOAT, 1)))

    def as_floats(self) -> Vector:
        """The bits of a vector of int32, or the low half of one int64."""
        bits = builder().trunc(self.ir, INT32) if self.ir.type == WORD else self.ir
        return Vector(builder().bitcast(bits, ir.VectorType(FLOAT, getattr(bits.type, "count", 1))))


class Vector(Register):
    """So many lanes of float32. A scalar is a vector of one."""

    __add__ = __radd__ = _operator("fadd", flags=["contract"])
    __mul__ = __rmul__ = _operator("fmul", flags=["contract"])
    __sub__, __rsub__ = _operator("fsub", flags=["contract"]), _operator("fsub", reverse=True, flags=["contract"])
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reverse=True)
    __lt__, __le__ = _comparison("fcmp_ordered", "<"), _comparison("fcmp_ordered", "<=")
    __gt__ = _comparison("fcmp_ordered", ">")

    @classmethod
    def full(cls, lanes: int, number: float) -> Vector:
        return cls(ir.Constant(ir.VectorType(FLOAT, lanes), [float(number)] * lanes))

    @classmethod
    def counting(cls, lanes: int) -> Vector:
        """0, 1, 2 and so on."""
        return cls(ir.Constant(ir.VectorType(FLOAT, lanes), [float(lane) for lane in range(lanes)]))

    def like(self, other: Any) -> ir.Value:
        return (other if isinstance(other, Register) else Vector.full(self.lanes, other)).ir

    @property
    def lanes(self) -> int:
        return self.ir.type.count

    def __neg__(self) -> Vector:
        return Vector(builder().fneg(self.ir))

    def apply(self, function: str, *others: Any) -> Vector:
        """One of LLVM's own functions: sqrt, fabs, log and so on."""
        return Vector(call(f"llvm.{function}.v{self.lanes}f32", self.ir.type, self.ir, *map(self.like, others)))

    def multiply_add(self, factor: Any, addend: Any) -> Vector:
        return self.apply("fmuladd", factor, addend)

    def at_least(self, low: Any) -> Vector:
        """A NaN in this vector stays; one in `low` is ignored."""
        return choose(self < low, Vector(self.like(low)), self)

    def at_most(self, high: Any) -> Vector:
        return choose(self > high, Vector(self.like(high)), self)

    def splat(self, lanes: int) -> Vector:
        return self.shuffle([0] * lanes)

    def fold(self, combine: Callable[[Vector, Vector], Vector]) -> Vector:
        """Combine all lanes into one."""
        half = self.lanes // 2
        return combine(self.shuffle(range(half)), self.shuffle(range(half, 2 * half))).fold(combine) if half else self

    def nonzero_lanes(self) -> Int:
        """A bit for each lane that is not 0, a NaN included."""
        flags = builder().fcmp_unordered("!=", self.ir, self.like(0))
        return Int(builder().zext(builder().bitcast(flags, ir.IntType(self.lanes)), WORD))

    def whole(self) -> Int:
        """As int32, without the fraction."""
        return Int(builder().fptosi(self.ir, ir.VectorType(INT32, self.lanes)))

    def in_register(self) -> Vector:
        """On x86: keeps the compiler from merging or reordering what makes it with what uses it."""
        kind = ir.FunctionType(self.ir.type, [self.ir.type])
        return Vector(builder().asm(kind, "", "=v,0", [self.ir], side_effect=False))

    def as_bits(self) -> Int:
        return Int(builder().bitcast(self.ir, ir.VectorType(INT32, self.lanes)))


class Pointer(Register):
    """To float32."""

    def __add__(self: Same, offset: Int | int) -> Same:
        return type(self)(builder().gep(self.ir, [integer(offset).ir]))

    @property
    def address(self) -> Int:
        return Int(builder().ptrtoint(self.ir, WORD))

    def bytes_later(self, count: Int | int) -> Pointer:
        return (self.to(BYTE) + count).to(FLOAT)

    def in_register(self) -> Pointer:
        """Keeps the compiler from adding it up again in each access, which costs Intel's cores an operation each."""
        kind = ir.FunctionType(self.ir.type, [self.ir.type])
        return Pointer(builder().asm(kind, "", "=r,0", [self.ir], side_effect=False))

    def to(self, kind: ir.Type) -> Pointer:
        return Pointer(builder().bitcast(self.ir, kind.as_pointer()))

    def as_words(self) -> Words:
        return Words(self.to(WORD).ir)

    def load(self, lanes: int) -> Vector:
        return Vector(builder().load(self.to(ir.VectorType(FLOAT, lanes)).ir, align=1))

    def store(self, values: Vector) -> None:
        builder().store(values.ir, self.to(values.ir.type).ir, align=1)

    def splat(self, lanes: int) -> Vector:
        return self.load(1).splat(lanes)

    def gather(self, lanes: int, stride: Int) -> Vector:
        values = Vector.full(lanes, 0).ir
        for lane in range(lanes):
            values = builder().insert_element(values, builder().load((self + stride * lane).ir), INT32(lane))
        return Vector(values)

    def scatter(self, values: Vector, stride: Int) -> None:
        for lane in range(values.lanes):
            (self + stride * lane).store(values.shuffle([lane]))

    def prefetch(self, level: int = 1) -> None:
        """Harmless at any address."""
        call("llvm.prefetch.p0", ir.VoidType(), self.to(BYTE).ir, INT32(0), INT32(4 - level), INT32(1))


class Words(Pointer):
    """To int64."""

    def __getitem__(self, index: Int | int) -> Int:
        return Int(builder().load((self + index).ir))

    def __setitem__(self, index: Int | int, value: Int | int) -> None:
        builder().store(integer(value).ir, (self + index).ir)


class Table(Words):
    """A kernel's last parameter only: a list of any length."""


def _on_stack(kind: ir.Type, count: int | None = None) -> ir.AllocaInstr:
    """At the function's start, so that a loop does not take room again and again."""
    with builder().goto_entry_block():
        return builder().alloca(kind, count)


class Variable(Generic[Same]):
    """A value that a loop or a branch changes."""

    def __init__(self, initial: Same) -> None:
        self._kind, self._slot = type(initial), _on_stack(initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Same:
        return self._kind(builder().load(self._slot))

    @value.setter
    def value(self, new: Same) -> None:
        builder().store(new.ir, self._slot)


def integer(value: Int | int) -> Int:
    return value if isinstance(value, Int) else Int(WORD(value))


def choose(condition: Int, then: Same, otherwise: Any) -> Same:
    return type(then)(builder().select(condition.ir, then.ir, then.like(otherwise)))


def smaller(a: Int, b: Int | int) -> Int:
    return choose(a < b, a, b)


def larger(a: Int, b: Int | int) -> Int:
    return choose(a > b, a, b)


def local_floats(count: int) -> Pointer:
    room = _on_stack(FLOAT, count)
    room.align = 64
    return Pointer(room)


def local_words(count: int) -> Words:
    return Words(_on_stack(WORD, count))
