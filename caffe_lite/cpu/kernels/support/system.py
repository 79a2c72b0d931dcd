"""What kernels need from the processor and the system: its features, atomics, waiting and the mode of arithmetic."""

from llvmlite import binding, ir

from caffe_lite.cpu.kernels.support.vector import BYTE, INT32, WORD, Int, Words, builder, call, integer, local_words
from caffe_lite.cpu.target import target

_PROCESSOR = binding.get_process_triple().split("-")[0]
_X86, _ARM = _PROCESSOR == "x86_64", _PROCESSOR in ("aarch64", "arm64")
_VOID = ir.VoidType()


def has(feature: str) -> bool:
    return f"+{feature}" in target().features.split(",")


def read(word: Words) -> Int:
    return Int(builder().load_atomic(word.ir, "acquire", 8))


def publish(word: Words, value: Int | int) -> None:
    builder().store_atomic(integer(value).ir, word.ir, "release", 8)


def add(word: Words, amount: Int) -> None:
    builder().atomic_rmw("add", word.ir, amount.ir, "acq_rel")


def replace(word: Words, expected: Int, new: Int) -> Int:
    outcome = builder().cmpxchg(word.ir, expected.ir, new.ir, "acq_rel", "acquire")
    return Int(builder().extract_value(outcome, 1))


def pause() -> None:
    if _X86:
        call("llvm.x86.sse2.pause", _VOID)
    elif _ARM:
        call("llvm.aarch64.isb", _VOID, INT32(15))


def sleep(microseconds: int) -> None:
    call("caffe_lite_sleep", INT32, INT32(microseconds))


def set_float_control(value: Int) -> None:
    if _X86:
        slot = local_words(1)
        slot[0] = value
        call("llvm.x86.sse.ldmxcsr", _VOID, slot.to(BYTE).ir)
    elif _ARM:
        call("llvm.aarch64.set.fpcr", _VOID, value.ir)


def flush_denormals() -> Int:
    """Return the state to restore."""
    slot = local_words(1)
    slot[0] = Int(call("llvm.aarch64.get.fpcr", WORD)) if _ARM else 0
    if _X86:
        call("llvm.x86.sse.stmxcsr", _VOID, slot.to(BYTE).ir)
    before = slot[0]
    set_float_control(before | (1 << 24 if _ARM else 0x8040))
    return before
