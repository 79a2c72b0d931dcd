"""Kernels in plain Python, which Numba turns into LLVM IR."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import compiler, registry
from numba.extending import intrinsic

from caffe_lite.cpu.kernels.support import control, vector
from caffe_lite.cpu.kernels.support.signature import Body, Parameters, parameters_of, write_function
from caffe_lite.cpu.kernels.support.vector import FLOAT, INT32, WORD, Int, Pointer, Vector, Words

Floats: TypeAlias = Any  # a pointer to float32
Ints: TypeAlias = Any  # a pointer to int64
Table: TypeAlias = Any  # the last parameter only: a pointer to a list of any length, one int64 an entry

# Kernel modules postpone their annotations, so these are names.
_KINDS: Parameters = {"int": int, "float": Vector, "Floats": Pointer, "Ints": Words, "Table": vector.Table}
_NUMBA_TYPES: dict[type, Any] = {
    int: types.int64,
    Vector: types.float32,
    Pointer: types.CPointer(types.float32),
    Words: types.CPointer(types.int64),
    vector.Table: types.CPointer(types.int64),
}


class Output(NamedTuple):
    """`epilogue.Output`, for a kernel that only hands it on."""

    y: int
    pitch: int
    residual: int
    residual_pitch: int
    epilogue: int
    tail: int
    channels: int


# For plain functions that kernels call.
helper: Callable[[Callable[..., Any]], Any] = numba.njit(inline="always", error_model="numpy")


def _numba_type(kind: type) -> Any:
    """Any other than those above is a record: a NamedTuple of them."""
    if kind in _NUMBA_TYPES:
        return _NUMBA_TYPES[kind]
    return types.BaseTuple.from_types([_numba_type(field) for field in parameters_of(kind).values()], kind)


def _flat_values(context: Any, kind: Any, value: ir.Value) -> list[Int | Pointer]:
    builder = vector.builder()
    if hasattr(kind, "types"):  # a tuple's fields
        parts = [_flat_values(context, part, builder.extract_value(value, i)) for i, part in enumerate(kind.types)]
        return [value for part in parts for value in part]
    return [
        Pointer(value) if isinstance(kind, types.CPointer) else Int(context.cast(builder, value, kind, types.int64))
    ]


def _for_numba(result: type, write: Callable[..., Any]) -> Any:
    """A function of vector code that Numba can call. Tuples among its arguments are taken apart."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        with vector.writing_to(builder):
            return write(*_flat_values(context, signature.args[0], arguments[0])).ir

    def typing(_: Any, *kinds: types.Type) -> Any:
        return _numba_type(result)(types.StarArgTuple.from_types(kinds)), emit

    return intrinsic(typing)


address = _for_numba(int, lambda pointer: pointer.address)
as_words = _for_numba(Words, Pointer.as_words)
call = _for_numba(int, control.call_routine)
# For integers. Numba would compile a function of its own for each use of min and max.
smaller = _for_numba(int, vector.smaller)
larger = _for_numba(int, vector.larger)


def _as_bytes(_: Any, pointer: types.Type) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.uint8)(pointer), emit


as_bytes: Any = intrinsic(_as_bytes)  # the same address, as a pointer to uint8


def translate(body: Body, symbol: str) -> tuple[llvm.ModuleRef, Parameters]:
    """Only Numba's front end runs: its own optimiser, wrappers and machine code would be thrown away."""
    kinds_by_name = vars(sys.modules[body.__module__]) | _KINDS
    parameters = {name: kinds_by_name[p.annotation] for name, p in inspect.signature(body).parameters.items()}
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt, flags.error_model = False, "numpy"
    contexts = registry.cpu_target.typing_context, registry.cpu_target.target_context
    kinds = tuple(map(_numba_type, parameters.values()))
    compiled = compiler.compile_extra(*contexts, body, kinds, types.void, flags, {})

    def call_body(*arguments: Any) -> None:
        builder = vector.builder()
        fields = [field for each in arguments for field in (each if isinstance(each, tuple) else [each])]
        values = [builder.bitcast(field.ir, FLOAT) if isinstance(field, Vector) else field.ir for field in fields]
        places = [builder.alloca(WORD.as_pointer()) for _ in ("result", "exception")]
        vector.call(compiled.fndesc.llvm_func_name, INT32, *places, *values)

    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    for library in dict.fromkeys(compiled.library._linking_libraries):
        module.link_in(llvm.parse_assembly(library.get_llvm_str()))
    entry = write_function(symbol, parameters, call_body)
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(entry)))
    return module, parameters
