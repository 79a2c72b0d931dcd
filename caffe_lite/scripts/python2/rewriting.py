"""Rewrites a tree so that its operators and methods go through `runtime`, which gives them their old meanings."""

import ast
from collections.abc import Container
from typing import Any

from caffe_lite.scripts.python2 import arrays, habits, methods

RUNTIME = "__python2__"  # among the builtins
_OWNER, _KEY = "__python2_owner__", "__python2_key__"


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_from_runtime(function), list(arguments), [])


def _from_runtime(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name(RUNTIME, ast.Load()), name, ast.Load())


def _kept_as(name: str, value: ast.expr) -> tuple[ast.expr, ast.expr]:
    """An expression that keeps its value, and one that gives the value again."""
    return ast.NamedExpr(ast.Name(name, ast.Store()), value), ast.Name(name, ast.Load())


def _as_assignment(node: ast.AugAssign, function: ast.expr, *more: ast.expr) -> ast.Assign:
    """`target = function(target, value, *more)`, with the parts of the target evaluated once."""
    target = node.target
    read: ast.expr
    if isinstance(target, ast.Name):
        read = ast.Name(target.id, ast.Load())
    else:
        owner, target.value = _kept_as(_OWNER, target.value)
        if isinstance(target, ast.Attribute):
            read = ast.Attribute(owner, target.attr, ast.Load())
        else:
            key, target.slice = _kept_as(_KEY, target.slice)
            read = ast.Subscript(owner, key, ast.Load())
    return ast.Assign([target], ast.Call(function, [read, node.value, *more], []))


def _is_literal(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def is_rewritten(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Name) and node.id == RUNTIME for node in ast.walk(tree))


def _takes_numbers(function: ast.expr) -> bool:
    match function:
        case ast.Attribute(value=ast.Name("math")):
            return True
        case ast.Name("float" | "int" | "long" | "round") | ast.Attribute(ast.Name("struct"), "pack"):
            return True
        case ast.Attribute(ast.Name("np" | "numpy"), "float" | "int"):
            return True
    return False


def _gave_a_list(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("map" | "zip" | "filter")) | ast.Call(ast.Attribute(attr="keys" | "values" | "items")):
            return True
    return False


class Python3(ast.NodeTransformer):
    """For any file: the libraries' old habits, and those of Python 2's methods that are among `old_names`."""

    def __init__(self, old_names: Container[str]) -> None:
        self.old_methods = {name for name in methods.REMOVED_METHODS if name in old_names}

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        return new if new is node else ast.copy_location(new, node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if _takes_numbers(node.func):
            node.args = [a if isinstance(a, ast.Starred | ast.Constant) else _call("number", a) for a in node.args]
        if isinstance(node.func, ast.Attribute):
            name = node.func.attr
            if name in self.old_methods:
                node.func = _call("old_method", node.func.value, ast.Constant(name))
            elif name in habits.METHOD_NAMES:
                node.func = _call("method", node.func.value, ast.Constant(name))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        may_format = isinstance(node.op, ast.Mod) and not _is_literal(node.right)
        return _call("modulo", node.left, node.right) if may_format else node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        match node:
            case ast.Assign([ast.Tuple([_, _, _])], ast.Call(ast.Attribute(ast.Name("cv2" | "cv"), "findContours"))):
                node.value = _call("three_results", node.value)
        self.generic_visit(node)
        for target in node.targets:
            if isinstance(target, ast.Subscript) and not _is_literal(node.value):
                target.value = _call("assignable", target.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.target, ast.Subscript) and not _is_literal(node.value):
            node.target.value = _call("assignable", node.target.value)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.names[0].name == "*" and self.rewrites_star(node):
            return ast.Expr(_call("import_all", ast.Constant(node.module or ""), ast.Constant(node.level)))
        return node

    def rewrites_star(self, node: ast.ImportFrom) -> bool:
        return node.module in habits.STARS


class _PerhapsOld(Python3):
    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        may_be_fractional = any(isinstance(part, ast.Name | ast.Div) for part in ast.walk(node.slice))
        may_be_lazy = _gave_a_list(node.value)
        self.generic_visit(node)
        if may_be_lazy:
            node.value = _call("listed", node.value)
        elif may_be_fractional and not isinstance(node.ctx, ast.Del):
            node.value = _call("indexable", node.value)
        return node


class Either(_PerhapsOld):
    """For a file that could be Python 2. It keeps Python 3's meaning, but for some that are errors."""

    def __init__(self, old_names: Container[str], future_features: Container[str]) -> None:
        super().__init__(old_names)
        self.old_methods.update(arrays.WHOLE_IN_NUMPY)
        self.floors = "division" not in future_features

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not (self.floors and isinstance(node.op, ast.Div)):
            return super().visit_BinOp(node)
        self.generic_visit(node)
        return _call("watched_division", node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        super().visit_AugAssign(node)
        if not (self.floors and isinstance(node.op, ast.Div)):
            return node
        return _as_assignment(node, _from_runtime("watched_division"), _from_runtime("itruediv"))


class Python2(_PerhapsOld):
    def __init__(self, future_features: Container[str], print_is_statement: bool) -> None:
        super().__init__(())
        self.old_methods = set(methods.METHOD_NAMES)
        self.floors = "division" not in future_features
        self.print_is_statement = print_is_statement

    def _operator(self, table: str, operator: ast.operator) -> ast.expr:
        name = "TrueDiv" if isinstance(operator, ast.Div) and not self.floors else type(operator).__name__
        return ast.Subscript(_from_runtime(table), ast.Constant(name), ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.expr:
        super().visit_Call(node)
        match node:
            case ast.Call(func=ast.Name("print")) if self.print_is_statement:
                node.func = _from_runtime("print_statement")
            case ast.Call(func=ast.Name("str"), args=[value], keywords=[]):
                node.func = _from_runtime("call_str")
                node.args = [ast.Name("str", ast.Load()), value]
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == "print":
            return ast.Expr(_call("print_statement"))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return ast.Call(self._operator("OPERATORS", node.op), [node.left, node.right], [])

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        super().visit_AugAssign(node)
        if isinstance(node.op, ast.Add) and isinstance(node.target, ast.Name):
            node.value = _call("addend", ast.Name(node.target.id, ast.Load()), node.value)
            return node
        return _as_assignment(node, self._operator("OPERATORS_IN_PLACE", node.op))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """NumPy compared a whole array with None, and not each of its values."""
        self.generic_visit(node)
        match node:
            case ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(None)]):
                node.ops = [ast.Is()]
            case ast.Compare(ops=[ast.NotEq()], comparators=[ast.Constant(None)]):
                node.ops = [ast.IsNot()]
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        self.generic_visit(node)
        node.decorator_list.append(_from_runtime("with_special_methods"))
        for statement in node.body:
            match statement:
                case ast.Assign(targets=[ast.Name("__metaclass__")], value=ast.Name() | ast.Attribute() as metaclass):
                    node.keywords.append(ast.keyword("metaclass", metaclass))
        return node

    def rewrites_star(self, node: ast.ImportFrom) -> bool:
        return super().rewrites_star(node) or node.col_offset != 0  # it may be in a function
