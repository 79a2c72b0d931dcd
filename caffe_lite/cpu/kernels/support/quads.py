"""Arithmetic on bytes, four to a word. Inputs have no sign, weights have one, and sums are int32.

All travel as the bits of a Vector, so that a tile is the same for any dtype.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir

from caffe_lite.cpu.kernels.support import system
from caffe_lite.cpu.kernels.support.vector import BYTE, INT16, INT32, Int, Same, Vector, builder, call, larger, smaller

_SIGN_BITS = 0x80808080 - (1 << 32)


def lanes_of(kind: ir.IntType, words: Vector) -> Int:
    return Int(builder().bitcast(words.ir, ir.VectorType(kind, words.lanes * 32 // kind.width)))


def as_words(bits: Int) -> Vector:
    """Of a vector of bytes or of int16."""
    lanes = bits.ir.type.count * bits.ir.type.element.width // 32
    return Int(builder().bitcast(bits.ir, ir.VectorType(INT32, lanes))).as_floats()


def add(a: Vector, b: Vector) -> Vector:
    return (a.as_bits() + b.as_bits()).as_floats()


def as_numbers(sums: Vector) -> Vector:
    return sums.as_bits().converted()


def largest(a: Vector, b: Vector) -> Vector:
    """Of each byte."""
    first, second = lanes_of(BYTE, a).ir, lanes_of(BYTE, b).ir
    return as_words(Int(call(f"llvm.umax.v{4 * a.lanes}i8", first.type, first, second)))


def _four(parts: Sequence[Same]) -> list[Same]:
    return [*parts] + [parts[-1]] * (4 - len(parts))


def interleaved(parts: Sequence[Int]) -> Int:
    """Equally long vectors of bytes as one: the first of each, then the second of each, and so on."""
    count = parts[0].ir.type.count
    padded = _four(parts)
    low, high = (a.shuffle(range(2 * count), b) for a, b in (padded[:2], padded[2:]))
    return low.shuffle([part * count + k for k in range(count) for part in range(len(parts))], high)


def _has_packing(lanes: int) -> bool:
    """Whether x86's instructions that pack and unpack are at hand. They work within each four lanes."""
    return lanes >= 8 and system.has("avx2" if lanes == 8 else "avx512bw")


def _transposed(words: Vector, rows: int) -> Vector:
    return words.shuffle([row * words.lanes // rows + k for k in range(words.lanes // rows) for row in range(rows)])


def words_of(parts: Sequence[Vector]) -> list[Vector]:
    """From up to four vectors of bytes, four vectors of words that have a byte of each. The last fills any gap."""
    lanes = parts[0].lanes
    span = 4 if _has_packing(lanes) else lanes
    if span < lanes:
        parts = [_transposed(part, 4).in_register() for part in parts]
    a, b, c, d = _four(parts)
    pairs = zip(_zipped(BYTE, a, b, span), _zipped(BYTE, c, d, span))
    return [words for low, high in pairs for words in _zipped(INT16, low, high, span)]


def _zipped(kind: ir.IntType, a: Vector, b: Vector, span: int) -> list[Vector]:
    """Their values by turns: from the first half of each `span` lanes, and then from the second."""
    count, run = a.lanes * 32 // kind.width, span * 32 // kind.width
    orders = [
        [part + k for k in range(count) if 2 * (k % run) // run == half for part in (0, count)] for half in (0, 1)
    ]
    zipped = [as_words(lanes_of(kind, a).shuffle(order, lanes_of(kind, b))) for order in orders]
    return [words.in_register() for words in zipped] if span < a.lanes else zipped


def narrowed(vectors: Sequence[Vector]) -> list[Int]:
    """Up to four vectors, each as bytes: without the fraction, and saturated. An int32 must hold their values."""
    lanes, wholes = vectors[0].lanes, [vector.whole() for vector in vectors]
    if len(vectors) == 1 or not _has_packing(lanes):
        return [smaller(larger(whole, 0), 255).truncated(BYTE) for whole in wholes]

    def packed(name: str, kind: ir.IntType, first: Int, second: Int) -> Int:
        name = f"llvm.x86.avx2.{name}" if lanes == 8 else f"llvm.x86.avx512.{name}.512"
        return Int(call(name, ir.VectorType(kind, lanes * 32 // kind.width), first.ir, second.ir))

    a, b, c, d = _four(wholes)
    scattered = packed("packuswb", BYTE, packed("packssdw", INT16, a, b), packed("packssdw", INT16, c, d))
    words = _transposed(as_words(scattered), lanes // 4).in_register()
    return [lanes_of(BYTE, words.shuffle(range(v * lanes // 4, (v + 1) * lanes // 4))) for v in range(len(vectors))]


def _vnni(x: Vector, weights: Vector, total: Vector) -> Vector:
    operands = [each.as_bits().ir for each in (total, x, weights)]
    return Int(call(f"llvm.x86.avx512.vpdpbusd.{32 * x.lanes}", operands[0].type, *operands)).as_floats()


def _pairs(x: Vector, weights: Vector, total: Vector) -> Vector:
    """By way of sums of two products in 16 bits, which hold them if no weight is beyond 64."""
    name = {4: "ssse3.pmadd.ub.sw.128", 8: "avx2.pmadd.ub.sw", 16: "avx512.pmaddubs.w.512"}[x.lanes]
    operands = lanes_of(BYTE, x).ir, lanes_of(BYTE, weights).ir
    pairs = Int(call(f"llvm.x86.{name}", ir.VectorType(INT16, 2 * x.lanes), *operands))
    return short_dot(as_words(pairs), as_words(Int(pairs.like(1))), total)


def short_dot(x: Vector, weights: Vector, total: Vector) -> Vector:
    """For two int16 to a word, on x86."""
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[x.lanes]
    operands = lanes_of(INT16, x).ir, lanes_of(INT16, weights).ir
    products = Int(call(f"llvm.x86.{name}", ir.VectorType(INT32, x.lanes), *operands))
    return add(total, products.as_floats()).in_register()  # reordered, the additions would not fit the registers


def fused_short_dot(x: Vector, weights: Vector, total: Vector) -> Vector:
    """The same in one instruction, which LLVM would take apart again if it could see it."""
    encoding = "" if x.lanes == 16 else "{vex} "
    kind = ir.FunctionType(total.ir.type, [total.ir.type] * 3)
    text, operands = f"{encoding}vpdpwssd $3, $2, $0", [total.ir, x.ir, weights.ir]
    return Vector(builder().asm(kind, text, "=v,0,v,v" if x.lanes == 16 else "=x,0,x,x", operands, side_effect=False))


def _sdot(x: Vector, weights: Vector, total: Vector) -> Vector:
    operands = total.as_bits().ir, lanes_of(BYTE, x).ir, lanes_of(BYTE, weights).ir
    return Int(call("llvm.aarch64.neon.sdot.v4i32.v16i8", operands[0].type, *operands)).as_floats()


def _byte_by_byte(x: Vector, weights: Vector, total: Vector, is_signed: bool = False) -> Vector:
    sums = total.as_bits()
    for shift in range(0, 32, 8):
        inputs, factors = ((each.as_bits() << shift) >> 24 for each in (x, weights))
        sums += (inputs if is_signed else inputs & 255) * factors
    return sums.as_floats()


@dataclass
class Dot:
    """Adds the four products in each word to its sum. `Target.byte_dot` names the instruction."""

    name: str

    def __call__(self, x: Vector, weights: Vector, total: Vector) -> Vector:
        is_signed = self.name == "sdot"  # it takes 128 off each input, which the starting sums make up for
        if is_signed:
            x = (x.as_bits() ^ _SIGN_BITS).as_floats()
        if x.lanes < 4 or self.name not in _INSTRUCTIONS:
            return _byte_by_byte(x, weights, total, is_signed)
        return _INSTRUCTIONS[self.name](x, weights, total)


_INSTRUCTIONS: dict[str, Callable[[Vector, Vector, Vector], Vector]] = {"vnni": _vnni, "pairs": _pairs, "sdot": _sdot}
