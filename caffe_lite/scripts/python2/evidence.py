"""What a file that today's Python can parse shows of the Python that it was written for."""

import ast
import re
from collections.abc import Callable, Container, Iterable, Iterator

from caffe_lite.scripts.python2.methods import REMOVED_METHODS
from caffe_lite.scripts.python2.modules import ADDED_NAMES, RENAMED, exists
from caffe_lite.scripts.python2.old_builtins import REMOVED_BUILTINS

_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#!.*\bpython([23])[\d.]*(?:\s|$)")
_PROBES_CATCH = {"NameError", "ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}
_NEW_NODES = (
    ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom, ast.AsyncFunctionDef, ast.MatMult,
    ast.Match, ast.Await,
)  # fmt: skip


def version_in_shebang(source: bytes) -> int | None:
    match = _SHEBANG.match(source)
    return int(match[1]) if match else None


def future_features(tree: ast.Module) -> set[str]:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    return {alias.name for node in imports for alias in node.names}


def needs_python_3(tree: ast.Module, print_may_take_keywords: bool) -> bool:
    """Whether Python 2 would have refused the file."""
    if "annotations" in future_features(tree):
        return True
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(returns=ast.expr()) | ast.arg(annotation=ast.expr()) | ast.Raise(cause=ast.expr()):
                return True
            case ast.arguments(kwonlyargs=[_, *_]) | ast.ClassDef(keywords=[_, *_]):
                return True
            case ast.List(elts=items) | ast.Tuple(elts=items) if _has_star(items):
                return True
            case ast.Dict(keys=keys) if None in keys:
                return True
            case ast.Call(func=ast.Name("super"), args=[]):
                return True
            case ast.Call(func=ast.Name("print")) if not print_may_take_keywords:
                if node.keywords or _has_star(node.args):
                    return True
        if isinstance(node, _NEW_NODES):
            return True
    return False


def _has_star(items: Iterable[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)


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


def starts_with_old_import(tree: ast.Module) -> bool:
    """Whether Python 3 would stop among the file's first imports, at a module such as cPickle."""
    for statement in tree.body:
        if modules := list(imported_modules([statement])):
            # A user may have a commands.py or a sets.py, in a folder that is not searched yet.
            if any(module in RENAMED and not module.islower() and not exists(module) for module in modules):
                return True
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            break
    return False


def imported_modules(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The first parts of the names in those nodes that are absolute imports."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def old_names(tree: ast.Module, defined: Container[str], is_sibling: Callable[[str], bool]) -> frozenset[str]:
    """The builtins, methods and modules that a file uses, and that today's Python may lack.

    `defined` are names that exist before the file runs. `is_sibling` tells whether its package has such a module.
    """
    bound = set(_bound_names(tree))
    search = _Search(lambda name: name in bound or name in defined, is_sibling)
    search.visit(tree)
    return frozenset(search.used - search.probed)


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
    def __init__(self, is_defined: Callable[[str], bool], is_sibling: Callable[[str], bool]) -> None:
        self.is_defined = is_defined
        self.is_sibling = is_sibling
        self.used: set[str] = set()
        self.probed: set[str] = set()  # those that the file tries, to find out which Python it is on
        self.found = self.used  # where the next one goes

    def visit_Name(self, node: ast.Name) -> None:
        if node.id in REMOVED_BUILTINS and not self.is_defined(node.id):
            self.found.add(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.value, ast.Name) and node.attr in ADDED_NAMES.get(node.value.id, ()):
            self.found.add(node.value.id)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        if isinstance(node.func, ast.Attribute) and node.func.attr in REMOVED_METHODS:
            self.found.add(node.func.attr)
        self.generic_visit(node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        self.found.update(name for name in imported_modules([node]) if name in RENAMED or self.is_sibling(name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.visit_Import(node)
        if node.module and not node.level and any(a.name in ADDED_NAMES.get(node.module, ()) for a in node.names):
            self.found.add(node.module)

    def visit_Try(self, node: ast.Try) -> None:
        may_probe = any(map(_catches_a_missing_name, node.handlers))
        for statement in node.body:
            is_simple = not hasattr(statement, "body")
            self.found = self.probed if may_probe and is_simple else self.used
            self.visit(statement)
        self.found = self.used
        for part in (*node.handlers, *node.orelse, *node.finalbody):
            self.visit(part)


def _catches_a_missing_name(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return any(isinstance(node, ast.Name) and node.id in _PROBES_CATCH for node in ast.walk(handler.type))
