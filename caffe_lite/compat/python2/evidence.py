"""What a file that today's Python can parse shows of the Python that it was written for."""

import ast
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from caffe_lite.compat.python2.methods import REMOVED_METHODS
from caffe_lite.compat.python2.modules import ADDED_NAMES, RENAMED
from caffe_lite.compat.python2.old_builtins import REMOVED_BUILTINS

# Any other removed builtin is also a likely name for something that `import *` brings.
_TELLING_BUILTINS = {"xrange", "unicode", "basestring", "unichr", "raw_input", "execfile", "StandardError"}
_PROBES_CATCH = {"NameError", "ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}
_NEW_NODES = (
    ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom, ast.AsyncFunctionDef, ast.MatMult,
    ast.Match,
)  # fmt: skip


def future_features(tree: ast.Module) -> set[str]:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    return {alias.name for node in imports for alias in node.names}


def needs_python_3(tree: ast.Module, print_may_take_keywords: bool) -> bool:
    """Whether Python 2 would have refused the file."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(returns=ast.expr()) | ast.arg(annotation=ast.expr()) | ast.Raise(cause=ast.expr()):
                return True
            case ast.arguments(kwonlyargs=[_, *_]) | ast.ClassDef(keywords=[_, *_]) | ast.Starred(ctx=ast.Store()):
                return True
            case ast.Call(func=ast.Name("super"), args=[]):
                return True
            case ast.Call(func=ast.Name("print"), keywords=[_, *_]) if not print_may_take_keywords:
                return True
        if isinstance(node, _NEW_NODES):
            return True
    return False


def has_print_statement(tree: ast.Module) -> bool:
    """One that parses as an expression today and then fails, such as `print >>f, x` or `print("{}").format(x)`."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left=operand) | ast.Subscript(value=operand):
                if _is_print(operand.func if isinstance(operand, ast.Call) else operand):
                    return True
            case ast.Attribute(value=ast.Call(func=function)) if _is_print(function):
                return True
    return False


def _is_print(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "print"


class OldNames(NamedTuple):
    """The builtins, methods and modules that a file uses, and that today's Python may lack."""

    names: frozenset[str]
    prove_python_2: bool  # one is sure to be met, so the file cannot have run on Python 3


class Surroundings(NamedTuple):
    defined: Container[str]  # names that exist before the file runs
    is_called: Callable[[str], bool]  # whether a function of this name may be called
    is_sibling: Callable[[str], bool]  # whether the file's package has such a module


def old_names(tree: ast.Module, surroundings: Surroundings) -> OldNames:
    search = _Search(set(_bound_names(tree)), surroundings)
    search.visit(tree)
    return OldNames(frozenset(search.used - search.probed), bool(search.met - search.probed))


def _bound_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.arg(arg=name):
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name


class _Search(ast.NodeVisitor):
    def __init__(self, bound: set[str], surroundings: Surroundings) -> None:
        self.bound = bound
        self.surroundings = surroundings
        self.used: set[str] = set()
        self.met: set[str] = set()  # telling ones, in code that is sure to run
        self.probed: set[str] = set()  # those that the file tries, to find out which Python it is on
        self.is_sure = True
        self.is_probe = False

    def _found(self, name: str, is_telling: bool) -> None:
        (self.probed if self.is_probe else self.used).add(name)
        if is_telling and self.is_sure:
            self.met.add(name)

    def _visit_all(self, nodes: Iterable[ast.AST], is_sure: bool, is_probe: bool = False) -> None:
        before = self.is_sure, self.is_probe
        self.is_sure = self.is_sure and is_sure
        self.is_probe = is_probe
        for node in nodes:
            self.visit(node)
        self.is_sure, self.is_probe = before

    def visit_Name(self, node: ast.Name) -> None:
        if node.id in REMOVED_BUILTINS and node.id not in self.bound and node.id not in self.surroundings.defined:
            self._found(node.id, is_telling=node.id in _TELLING_BUILTINS)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.value, ast.Name) and node.attr in ADDED_NAMES.get(node.value.id, ()):
            self._found(node.value.id, is_telling=False)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        if isinstance(node.func, ast.Attribute) and node.func.attr in REMOVED_METHODS:
            self._found(node.func.attr, is_telling=False)  # other people's classes have such methods too
        self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._found_import(alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.module and not node.level:
            self._found_import(node.module)
            if any(alias.name in ADDED_NAMES.get(node.module, ()) for alias in node.names):
                self._found(node.module, is_telling=True)

    def _found_import(self, module: str) -> None:
        top = module.partition(".")[0]
        if self.surroundings.is_sibling(top):
            self._found(top, is_telling=False)
        elif top in RENAMED:
            self._found(top, is_telling=not top.islower() or top == "urllib2")  # a user may have a commands.py

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        is_method = [argument.arg for argument in node.args.args[:1]] == ["self"]
        self._visit_all(ast.iter_child_nodes(node), is_method or self.surroundings.is_called(node.name))

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        starts_the_script = any(isinstance(part, ast.Name) and part.id == "__name__" for part in ast.walk(node.test))
        self._visit_all(ast.iter_child_nodes(node), starts_the_script, self.is_probe)

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self._visit_all(node.values, False, self.is_probe)

    def visit_Try(self, node: ast.Try) -> None:
        may_probe = any(map(_catches_a_missing_name, node.handlers))
        for statement in node.body:
            is_simple = not hasattr(statement, "body")
            self._visit_all([statement], not may_probe, may_probe and is_simple)
        self._visit_all([*node.handlers, *node.orelse, *node.finalbody], is_sure=False)


def _catches_a_missing_name(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return any(isinstance(node, ast.Name) and node.id in _PROBES_CATCH for node in ast.walk(handler.type))
