"""How compiled code is called. Every argument travels as one int64, and so does the result.

A routine gets its arguments one by one, with tuples taken apart. A kernel gets `(table, first, last, scratch)`, and
finds the rest in the table.
"""

from collections.abc import Callable, Iterator
from typing import Any, get_type_hints

from llvmlite import ir

from caffe_lite.cpu.kernels.support.vector import WORD, Int, Pointer, Table, Vector, Words, writing_to

Body = Callable[..., Any]
Parameters = dict[str, type]  # Int or int, Vector for a float32, Pointer, Words, Table, or a NamedTuple of those

_FROM_WORD: dict[type, Callable[[Int], Any]] = {
    int: lambda word: word,
    Int: lambda word: word,
    Vector: Int.as_floats,
    Pointer: Int.as_pointer,
    Words: Int.as_words,
    Table: Int.as_words,
}
_OF_EVERY_KERNEL = ["first", "last", "scratch"]


def parameters_of(function: Any) -> Parameters:
    return {name: kind for name, kind in get_type_hints(function).items() if name != "return"}


def _flattened(parameters: Parameters) -> Parameters:
    flat: Parameters = {}
    for name, kind in parameters.items():
        flat |= {name: kind} if kind in _FROM_WORD else parameters_of(kind)
    return flat


def table_parameters(parameters: Parameters) -> Parameters:
    """Those that a launch gives by name. A routine has none."""
    is_kernel = list(parameters)[:3] == _OF_EVERY_KERNEL
    return _flattened(dict(list(parameters.items())[3:])) if is_kernel else {}


def _arguments(parameters: Parameters, words: Iterator[Int]) -> list[Any]:
    return [
        _FROM_WORD[kind](next(words)) if kind in _FROM_WORD else kind(*_arguments(parameters_of(kind), words))
        for kind in parameters.values()
    ]


def write_function(symbol: str, parameters: Parameters, body: Body) -> ir.Module:
    module, in_table = ir.Module(), table_parameters(parameters)
    count = 4 if in_table else len(_flattened(parameters))
    function = ir.Function(module, ir.FunctionType(WORD, [WORD] * count), symbol)
    function.attributes.add("nounwind")
    entry, start = function.append_basic_block(), function.append_basic_block()
    builder = ir.IRBuilder(entry)
    builder.branch(start)
    builder.position_at_end(start)
    with writing_to(builder):
        words = [Int(argument) for argument in function.args]
        if in_table:
            table = words.pop(0).as_words()
            words += [(table + i).address if kind is Table else table[i] for i, kind in enumerate(in_table.values())]
        result = body(*_arguments(parameters, iter(words)))
    builder.ret(WORD(0) if result is None else result.ir)
    return module
