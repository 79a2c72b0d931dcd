"""From a kernel's Python source to machine code that runs without Numba."""

import importlib
import json
from collections.abc import Set
from typing import Any

import llvmlite.binding as llvm

from caffe_lite.cpu.kernels.support.flattening import flatten
from caffe_lite.cpu.kernels.support.signature import parameters_of, table_parameters, write_function


def machine_for(name: str, features: str) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    architecture = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if architecture.name.startswith("x86") else "default"
    return architecture.create_target_machine(name, features, 3, reloc, "jitdefault", jit=True)


def compile_entry(
    module_name: str, specialisation: dict[str, Any], symbol: str, machine: llvm.TargetMachine, available: Set[str]
) -> bytes:
    """A line of JSON, with the kinds of the parameters that a launch gives and any layout; then the machine code."""
    body = importlib.import_module(f"caffe_lite.cpu.kernels.{module_name}").build(**specialisation)
    if module_name.startswith("vectors."):
        parameters = parameters_of(body)
        module = llvm.parse_assembly(str(write_function(symbol, parameters, body)))
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        _tidy(module, machine)
    else:
        from caffe_lite.cpu.kernels.support.plain import translate

        module, parameters = translate(body, symbol)
        _optimise(module, machine, symbol)
    needed = {value.name for value in (*module.functions, *module.global_variables) if value.is_declaration}
    missing = sorted(name for name in needed - available if not name.startswith("llvm."))
    if missing:
        raise TypeError(f"the kernel {symbol} calls {', '.join(missing)}, which a process without Numba lacks")
    kinds = {name: kind.__name__ for name, kind in table_parameters(parameters).items()}
    layout, code = flatten(machine.emit_object(module), symbol)
    return json.dumps([kinds, layout]).encode() + b"\n" + code


def _tidy(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Vector code is already unrolled and scheduled as it should be, so a few quick passes do."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine, symbol: str) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = True
    tuning.loop_unrolling = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
