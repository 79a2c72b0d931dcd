"""The loops, branches and calls of vector code. The block of a `with` is written once, however often it runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from llvmlite import ir

from caffe_lite.cpu.kernels.support.vector import WORD, Int, Pointer, builder, integer, smaller


@contextmanager
def loop(start: Int | int, stop: Int | int, step: Int | int = 1) -> Iterator[Int]:
    b, start, stop = builder(), integer(start), integer(stop)
    before, body, after = b.block, b.append_basic_block(), b.append_basic_block()
    b.cbranch((start < stop).ir, body, after)
    b.position_at_end(body)
    index = b.phi(WORD)
    yield Int(index)
    following = Int(index) + step
    index.add_incoming(start.ir, before)
    index.add_incoming(following.ir, b.block)
    b.cbranch((following < stop).ir, body, after)
    b.position_at_end(after)


@contextmanager
def as_long_as(condition: Callable[[], Int]) -> Iterator[None]:
    b = builder()
    body, after = b.append_basic_block(), b.append_basic_block()
    b.cbranch(condition().ir, body, after)
    b.position_at_end(body)
    yield
    b.cbranch(condition().ir, body, after)
    b.position_at_end(after)


@contextmanager
def vectors(count: Int, lanes: int) -> Iterator[Int]:
    """The starts of vectors that cover `count >= lanes` values. The last overlaps its neighbour, so none is masked."""
    with loop(0, count, lanes) as start:
        yield smaller(start, count - lanes)


def when(condition: Int, likely: bool | None = None) -> Any:
    return builder().if_then(condition.ir, likely)


def either(condition: Int, likely: bool | None = None) -> Any:
    """`with either(c) as (then, otherwise)`, and a `with` block for each."""
    return builder().if_else(condition.ir, likely)


def first_that_holds(*cases: tuple[Int, Callable[[], None]], otherwise: Callable[[], None]) -> None:
    """if, elif and else. Each case is a condition, and a function that writes its branch."""
    with ExitStack() as branches:
        for condition, write in cases:
            then, rest = branches.enter_context(either(condition))
            with then:
                write()
            branches.enter_context(rest)
        otherwise()


def call_routine(address: Int, *arguments: Int | Pointer | int) -> Int:
    """Kernels can be called too: with their table of arguments, the first item, the last and the scratch."""
    words = [(value.address if isinstance(value, Pointer) else integer(value)).ir for value in arguments]
    kind = ir.FunctionType(WORD, [WORD] * len(words))
    return Int(builder().call(builder().inttoptr(address.ir, kind.as_pointer()), words))
