"""Decides which Python each file of a program is written in, and translates those that need it."""

import ast
import importlib.util
import re
import sys
import warnings
from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from caffe_lite.compat import notice
from caffe_lite.compat.python2 import evidence
from caffe_lite.compat.python2.namespace import OldBuiltins, Python2Builtins, has_sibling
from caffe_lite.compat.python2.old_builtins import REMOVED_BUILTINS
from caffe_lite.compat.python2.rewriting import OldMethods, Python2
from caffe_lite.compat.python2.syntax import parse_python_2


class Translation(NamedTuple):
    tree: ast.Module
    builtins: dict[str, Any]
    filename: str

    def run(self, namespace: dict[str, Any], local_names: Any = None) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # habits such as `x is 0`
            code = compile(self.tree, self.filename, "exec", dont_inherit=True)
        namespace["__builtins__"] = self.builtins
        exec(code, namespace, local_names)


class _Parsed(NamedTuple):
    tree: ast.Module
    has_old_syntax: bool = False
    print_is_statement: bool = False


class Translator:
    """`python_2` settles the files that could be either; None leaves it to the script, which the rest then follow."""

    def __init__(self, python_2: bool | None = None) -> None:
        self.python_2 = python_2
        self.undecided: set[str] = set()  # the files that could be either, and run as Python 3
        self._script_is_python_2 = False
        self._mentions: Counter[bytes] = Counter()
        self._removed_builtins = REMOVED_BUILTINS | {"execfile": self._execfile}

    def translate(
        self, source: bytes, filename: str, is_script: bool = False, defined: Container[str] = ()
    ) -> Translation | None:
        """None for Python 3 that needs nothing, or that is invalid. `defined` are names that exist beforehand."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # escapes such as "\d", which Python 2 took in silence
            parsed = self._parse(source, filename)
        if parsed is None:
            return None
        self._mentions.update(re.findall(rb"\w+", source))
        tree = parsed.tree
        features = evidence.future_features(tree)
        surroundings = evidence.Surroundings(defined, self._is_mentioned, lambda name: has_sibling(filename, name))
        old = evidence.old_names(tree, surroundings)
        could_be_old = not evidence.needs_python_3(tree, parsed.print_is_statement or "print_function" in features)
        seems_old = parsed.has_old_syntax or old.prove_python_2 or self._script_is_python_2
        is_python_2 = could_be_old and (seems_old if self.python_2 is None else self.python_2)
        if is_python_2 or parsed.has_old_syntax:
            notice.translated(filename)
        builtins: OldBuiltins
        if is_python_2:
            self._script_is_python_2 |= is_script
            tree = Python2(features, parsed.print_is_statement).visit(tree)
            builtins = Python2Builtins("absolute_import" in features, self._removed_builtins | {"exec": self._exec})
        else:
            if could_be_old:
                self.undecided.add(filename)
            if not old.names and not parsed.has_old_syntax:
                return None
            tree = OldMethods(old.names).visit(tree)
            builtins = OldBuiltins(old.names, self._removed_builtins)
        return Translation(ast.fix_missing_locations(tree), builtins, filename)

    def _parse(self, source: bytes, filename: str) -> _Parsed | None:
        """None for a file whose error Python 3 reports as well as could be."""
        reached = 0
        try:
            tree = ast.parse(source, filename)
            if self.python_2 is False or not evidence.has_print_statement(tree):
                return _Parsed(tree)
        except (SyntaxError, ValueError) as error:
            if self.python_2 is False:
                return None
            reached = getattr(error, "lineno", None) or 0
        try:
            tree, print_is_statement = parse_python_2(importlib.util.decode_source(source), filename)
        except ValueError:
            return None
        except SyntaxError as error:
            if 0 < reached < (error.lineno or 0):  # Python 2 gets further
                raise error from None
            return None
        return _Parsed(tree, True, print_is_statement)

    def _is_mentioned(self, function: str) -> bool:
        return self._mentions[function.encode()] > 1

    def _execfile(self, filename: str, *namespaces: Any) -> None:
        self._execute(Path(filename).read_bytes(), filename, *(namespaces or _callers_namespaces()))

    def _exec(self, code: Any, *namespaces: Any) -> None:
        namespaces = namespaces or _callers_namespaces()
        if isinstance(code, str):
            self._execute(code.encode(), "<string>", *namespaces)
        else:
            exec(code, *namespaces)

    def _execute(self, source: bytes, filename: str, namespace: dict[str, Any], local_names: Any = None) -> None:
        translation = self.translate(source, filename, defined=namespace)
        if translation is None:
            exec(compile(source, filename, "exec", dont_inherit=True), namespace, local_names)
        else:
            translation.run(namespace, local_names)


def _callers_namespaces() -> tuple[Any, ...]:
    caller = sys._getframe(2)
    return caller.f_globals, caller.f_locals
