"""Decides which Python each file of a program is written in, and translates those that need it."""

import ast
import builtins
import sys
import warnings
from collections.abc import Container
from pathlib import Path
from types import FrameType
from typing import Any, Literal, NamedTuple

from caffe_lite.scripts import notice
from caffe_lite.scripts.python2 import evidence, rewriting, runtime, tokens
from caffe_lite.scripts.python2.namespace import OldBuiltins, Python2Builtins, has_sibling
from caffe_lite.scripts.python2.old_builtins import REMOVED_BUILTINS
from caffe_lite.scripts.python2.process import prepare_for_python_2
from caffe_lite.scripts.python2.syntax import parse_python_2

Version = Literal[2, 3, "either"]  # a file that could be either runs as Python 3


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
    """`python_2` settles the files that could be either. None leaves that to their shebangs and their importers."""

    def __init__(self, python_2: bool | None = None) -> None:
        self.python_2 = python_2
        self.versions: dict[str, Version] = {}  # by file
        self._version_of_script: Version = "either"
        self._removed_builtins = REMOVED_BUILTINS | {"execfile": self._execfile}
        setattr(builtins, rewriting.RUNTIME, runtime)  # a function that is pickled for a worker gets these builtins

    def translate(
        self, source: bytes, filename: str, is_script: bool = False, defined: Container[str] = ()
    ) -> Translation | None:
        """None for Python 3 that needs nothing, or that is invalid. `defined` are names that exist beforehand."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # escapes such as "\d", which Python 2 took in silence
            parsed = self._parse(source, filename)
            if parsed is None:
                return None
            names = evidence.old_names(parsed.tree, defined, lambda name: has_sibling(filename, name))
            version = self._own_version(source, parsed) or self._inherited_version(is_script, bool(names))
            self.versions[filename] = version
            if is_script and self._version_of_script != 2:  # a notebook's cells are all scripts
                self._version_of_script = version
            if version == 2 or parsed.has_old_syntax:
                notice.translated(filename)
            if version == 2:
                return self._as_python_2(_with_old_strings(source, filename, parsed), filename)
        return self._as_python_3(parsed, filename, names, could_be_old=version == "either")

    def _own_version(self, source: bytes, parsed: _Parsed) -> Version | None:
        """What the file or a flag says. The mention of an old name says nothing: it may never be reached."""
        print_is_function = "print_function" in evidence.future_features(parsed.tree)
        if evidence.needs_python_3(parsed.tree, parsed.print_is_statement or print_is_function):
            return 3
        if self.python_2 is not None:
            return 2 if self.python_2 else 3
        if parsed.has_old_syntax:
            return 2
        if in_shebang := evidence.version_in_shebang(source):
            return 2 if in_shebang == 2 else 3
        return 2 if evidence.starts_with_old_import(parsed.tree) else None

    def _inherited_version(self, is_script: bool, has_old_names: bool) -> Version:
        """That of the nearest user's file that is running. A worker's imports have none, and follow the script."""
        version = self._version_of_script
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename not in self.versions:
            frame = frame.f_back
        if frame and not is_script:
            version = self.versions[frame.f_code.co_filename]
        return "either" if version == 3 and has_old_names else version  # such as an old layer in a new script

    def _as_python_2(self, parsed: _Parsed, filename: str) -> Translation:
        prepare_for_python_2()
        features = evidence.future_features(parsed.tree)
        tree = rewriting.Python2(features, parsed.print_is_statement).visit(parsed.tree)
        names = Python2Builtins("absolute_import" in features, self._removed_builtins | {"exec": self._exec})
        return Translation(ast.fix_missing_locations(tree), names, filename)

    def _as_python_3(
        self, parsed: _Parsed, filename: str, old_names: frozenset[str], could_be_old: bool
    ) -> Translation | None:
        tree = parsed.tree
        if "numba" not in evidence.imported_modules(ast.walk(tree)):  # which cannot compile rewritten functions
            features = evidence.future_features(tree)
            tree = (rewriting.Either(old_names, features) if could_be_old else rewriting.Python3(old_names)).visit(tree)
        if not (old_names or parsed.has_old_syntax or rewriting.is_rewritten(tree)):
            return None
        names = OldBuiltins(old_names, self._removed_builtins) if old_names else vars(builtins)
        return Translation(ast.fix_missing_locations(tree), names, filename)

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
            tree, print_is_statement = parse_python_2(tokens.decoded(source), filename)
        except ValueError:
            return None
        except SyntaxError as error:
            if 0 < reached < (error.lineno or 0):  # Python 2 gets further
                raise error from None
            return None
        return _Parsed(tree, True, print_is_statement)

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


def _with_old_strings(source: bytes, filename: str, parsed: _Parsed) -> _Parsed:
    """Python 3 can parse some files of Python 2, and yet read their escapes otherwise."""
    if parsed.has_old_syntax:
        return parsed
    text = tokens.decoded(source)
    if tokens.respelled(text) == text:
        return parsed
    tree, print_is_statement = parse_python_2(text, filename)
    return _Parsed(tree, True, print_is_statement)


def _callers_namespaces() -> tuple[Any, ...]:
    caller = sys._getframe(2)
    return caller.f_globals, caller.f_locals
