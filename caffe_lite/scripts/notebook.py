"""`%load_ext caffe_lite`: what `caffe-lite run` does for a script, for the cells that follow."""

import ast
import builtins
from typing import Any

from caffe_lite.scripts.launcher import stand_in


def prepare(shell: Any) -> None:
    """The cells count as one script: after one that is Python 2, those that could be either are Python 2 too."""
    translator = stand_in(replace_opencv=False)
    parse_python_3 = shell.compile.ast_parse

    def parse(source: str, filename: str = "<unknown>", symbol: str = "exec") -> ast.AST:
        if symbol != "exec":
            return parse_python_3(source, filename, symbol)
        translation = translator.translate(source.encode(), filename, is_script=True, defined=shell.user_ns)
        # A function keeps the builtins that its cell had.
        shell.user_global_ns["__builtins__"] = builtins if translation is None else translation.builtins
        return parse_python_3(source, filename, symbol) if translation is None else translation.tree

    shell.compile.ast_parse = parse
