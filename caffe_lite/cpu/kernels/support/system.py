"""What the thread pool needs from the processor and the system: atomics, waiting, calls by address."""

from __future__ import annotations

from llvmlite import binding, ir

from caffe_lite.cpu.kernels.support.vector import (
    FLOAT,
    INT32,
    WORD,
    Int,
    Pointer,
    Words,
    builder,
    call,
    generated,
    local_ints,
)

_PROCESSOR = binding.get_process_triple().split("-")[0]
_X86, _ARM = _PROCESSOR == "x86_64", _PROCESSOR in ("aarch64", "arm64")
_VOID = ir.VoidType()


@generated
def address(pointer: Pointer) -> Int:
    return pointer.address


@generated
def as_words(pointer: Pointer) -> Words:
    return pointer.to(WORD)


@generated
def read(words: Pointer, index: Int) -> Int:
    return Int(builder().load_atomic((words + index).ir, "acquire", 8))


@generated
def publish(words: Pointer, index: Int, value: Int) -> None:
    builder().store_atomic(value.ir, (words + index).ir, "release", 8)


@generated
def add(words: Pointer, index: Int, amount: Int) -> None:
    builder().atomic_rmw("add", (words + index).ir, amount.ir, "acq_rel")


@generated
def replace(words: Pointer, index: Int, expected: Int, new: Int) -> Int:
    outcome = builder().cmpxchg((words + index).ir, expected.ir, new.ir, "acq_rel", "acquire")
    return Int(builder().zext(builder().extract_value(outcome, 1), WORD))


@generated
def run_kernel(kernel: Int, arguments: Int, first: Int, last: Int, scratch: Int) -> None:
    kind = ir.FunctionType(_VOID, [WORD.as_pointer(), WORD, WORD, FLOAT.as_pointer()])
    values = [arguments.as_pointer().to(WORD), first, last, scratch.as_pointer()]
    builder().call(builder().inttoptr(kernel.ir, kind.as_pointer()), [value.ir for value in values])


@generated
def pause() -> None:
    if _X86:
        call("llvm.x86.sse2.pause", _VOID)
    elif _ARM:
        call("llvm.aarch64.isb", _VOID, INT32(15))


@generated
def sleep(microseconds: Int) -> None:
    call("caffe_lite_sleep", INT32, builder().trunc(microseconds.ir, INT32))


def _set_float_control(value: Int) -> None:
    if _X86:
        slot = local_ints(1)
        slot[0] = value
        call("llvm.x86.sse.ldmxcsr", _VOID, slot.to(ir.IntType(8)).ir)
    elif _ARM:
        call("llvm.aarch64.set.fpcr", _VOID, value.ir)


@generated
def flush_denormals() -> Int:
    """Return the state to restore."""
    slot = local_ints(1)
    slot[0] = Int(call("llvm.aarch64.get.fpcr", WORD)) if _ARM else 0
    if _X86:
        call("llvm.x86.sse.stmxcsr", _VOID, slot.to(ir.IntType(8)).ir)
    before = slot[0]
    _set_float_control(before | (1 << 24 if _ARM else 0x8040))
    return before


@generated
def restore_float_control(state: Int) -> None:
    _set_float_control(state)
