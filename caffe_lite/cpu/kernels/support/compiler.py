"""From a kernel's Python source to an object file that runs without Numba."""

import inspect
from collections.abc import Callable, Set
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types

Floats: TypeAlias = Any  # a pointer to float32
Ints: TypeAlias = Any  # a pointer to int64
Table: TypeAlias = Any  # the last parameter only: a pointer to a list of any length, one int64 an entry
Body = Callable[..., None]

_NUMBA_TYPES = {
    "int": types.int64,
    "float": types.float32,
    "Floats": types.CPointer(types.float32),
    "Ints": types.CPointer(types.int64),
    "Table": types.CPointer(types.int64),
}
_WORD = ir.IntType(64)
_FLOATS, _INTS = ir.FloatType().as_pointer(), _WORD.as_pointer()

# For plain functions that kernels call.
helper: Callable[[Callable[..., Any]], Any] = numba.njit(inline="always", error_model="numpy")


def compile_object(
    body: Body, symbol: str, machine: llvm.TargetMachine, available: Set[str]
) -> tuple[bytes, dict[str, str]]:
    """The machine code of `void symbol(int64 *arguments, first, last, float *scratch)`, and the arguments' kinds."""
    # Kernel modules postpone their annotations, so these are names.
    kinds = {name: parameter.annotation for name, parameter in inspect.signature(body).parameters.items()}
    signature = types.void(*(_NUMBA_TYPES[kind] for kind in kinds.values()))
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "boundscheck": False}
    compiled = numba.cfunc(signature, **options)(body)
    arguments = dict(list(kinds.items())[3:])
    module = llvm.parse_assembly(compiled.inspect_llvm())
    entry = _entry(symbol, compiled.native_name.removeprefix("cfunc."), list(arguments.values()))
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(entry)))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    needed = {value.name for value in (*module.functions, *module.global_variables) if value.is_declaration}
    missing = sorted(name for name in needed - available if not name.startswith("llvm."))
    if missing:
        raise TypeError(f"the kernel {symbol} calls {', '.join(missing)}, which a process without Numba lacks")
    return machine.emit_object(module), arguments


def _entry(symbol: str, target: str, kinds: list[str]) -> ir.Module:
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [_INTS, _WORD, _WORD, _FLOATS]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    values = list(entry.args[1:])
    for index, kind in enumerate(kinds):
        slot = builder.gep(entry.args[0], [_WORD(index)])
        if kind == "Table":
            values.append(slot)
        elif kind == "float":
            values.append(builder.bitcast(builder.trunc(builder.load(slot), ir.IntType(32)), ir.FloatType()))
        elif kind == "int":
            values.append(builder.load(slot))
        else:
            values.append(builder.inttoptr(builder.load(slot), _FLOATS if kind == "Floats" else _INTS))
    # Numba's C wrapper reports errors through Python, so the function inside it is called instead.
    # That one takes places for a result and an exception first, and returns a status.
    values[:0] = builder.alloca(_INTS), builder.alloca(_INTS)
    builder.call(ir.Function(module, ir.FunctionType(ir.IntType(32), [v.type for v in values]), target), values)
    builder.ret_void()
    return module
