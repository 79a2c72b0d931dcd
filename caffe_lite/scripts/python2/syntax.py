"""Python 2's syntax, read by fissix into a tree whose line numbers are those of the user's file."""

import ast
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from caffe_lite.scripts.python2 import tokens
from caffe_lite.support import cache

# These change syntax alone. What a name or an operator means is settled when the code runs.
_FIXERS = "except", "exec", "ne", "numliterals", "paren", "print", "raise", "repr", "tuple_params"
_NO_COLUMN = -1  # a traceback then underlines nothing


def parse_python_2(text: str, filename: str) -> tuple[ast.Module, bool]:
    """The tree, and whether `print` is a statement in it."""
    has_print_statement = True
    try:
        tree = _refactored(text, filename, print_function=False)
    except SyntaxError as error:
        has_print_statement = False
        try:
            tree = _refactored(text, filename, print_function=True)
        except SyntaxError:
            raise error from None
    translated, origins = _written_out(tree)
    lines = text.split("\n")
    try:
        module = ast.parse(translated, filename)
    except SyntaxError as error:
        raise _syntax_error(error.msg, filename, origins[min(error.lineno or 1, len(origins) - 1)], text) from None
    changed = {
        number for number, line in enumerate(translated.split("\n"), 1) if [line] != lines[origins[number] - 1 :][:1]
    }
    _move_back(module, origins, changed)
    _unmark_names(module)
    _declare_globals_first(module)
    return module, has_print_statement and "print_function" not in tree.future_features


@functools.cache
def _tool(print_function: bool) -> Any:
    import fissix

    with tempfile.TemporaryDirectory() as spare:  # fissix stores its grammar, and fails if it has nowhere to
        fissix.CACHE_DIR = cache.folder() or Path(spare)
        from fissix.refactor import RefactoringTool

        class Quiet(RefactoringTool):
            def log_debug(self, *arguments: object) -> None:
                """The script's own logging is no place for this."""

        return Quiet([f"fissix.fixes.fix_{name}" for name in _FIXERS], {"print_function": print_function})


def _refactored(text: str, filename: str, print_function: bool) -> Any:
    tool = _tool(print_function)
    from fissix.pgen2.parse import ParseError
    from fissix.pgen2.tokenize import TokenError

    try:
        return tool.refactor_string(tokens.respelled(text) + "\n", filename)
    except ParseError as error:
        raise _syntax_error("invalid syntax", filename, error.context[1][0], text) from None
    except TokenError as error:
        raise _syntax_error(error.args[0], filename, error.args[1][0], text) from None
    except IndentationError as error:
        raise _syntax_error(error.msg, filename, error.lineno or 1, text) from None


def _syntax_error(message: str, filename: str, line: int, text: str) -> SyntaxError:
    lines = text.split("\n")
    line = min(line, len(lines))
    return SyntaxError(message, (filename, line, None, lines[line - 1]))


def _written_out(tree: Any) -> tuple[str, list[int]]:
    """The text with tabs as Python 2 counted them, and for each of its lines, from 1, the line that it came from."""
    parts = []
    known: dict[int, int] = {}
    line = 1
    for leaf in tree.leaves():
        line += leaf.prefix.count("\n")
        is_space = not leaf.value.strip()
        if leaf.lineno and not is_space:
            known.setdefault(line, leaf.lineno)
        line += leaf.value.count("\n")
        parts += [leaf.prefix.expandtabs(8), leaf.value.expandtabs(8) if is_space else leaf.value]
    origins = [0]
    for number in range(1, line + 1):
        origins.append(known.get(number, origins[-1] + 1))
    return "".join(parts), origins


def _move_back(module: ast.Module, origins: list[int], changed: set[int]) -> None:
    node: Any
    for node in ast.walk(module):
        if hasattr(node, "end_lineno"):
            if node.lineno in changed or node.end_lineno in changed:
                node.col_offset = node.end_col_offset = _NO_COLUMN
            node.lineno = origins[node.lineno]
            node.end_lineno = max(origins[node.end_lineno], node.lineno)


def _unmark_names(module: ast.Module) -> None:
    """A tree may have names that no source of today could."""
    for node in ast.walk(module):
        for field, value in ast.iter_fields(node):
            if isinstance(value, str) and not isinstance(node, ast.Constant):
                setattr(node, field, value.replace(tokens.NAME_MARK, ""))
        if isinstance(node, ast.Global):
            node.names = [name.removesuffix(tokens.NAME_MARK) for name in node.names]


def _declare_globals_first(scope: Any) -> None:
    """Python 2 only warned of a `global` that follows a use of its name."""
    declarations = list(_taken_globals(scope))
    if declarations and not isinstance(scope, ast.Module):
        start = 0 if ast.get_docstring(scope) is None else 1
        scope.body[start:start] = declarations


def _taken_globals(node: ast.AST) -> Iterator[ast.Global]:
    """Those of one scope, each of which leaves a `pass` behind."""
    for field in "body", "handlers", "orelse", "finalbody":
        statements = getattr(node, field, [])
        for index, statement in enumerate(statements):
            if isinstance(statement, ast.Global):
                statements[index] = ast.copy_location(ast.Pass(), statement)
                yield statement
            elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
                _declare_globals_first(statement)
            else:
                yield from _taken_globals(statement)
