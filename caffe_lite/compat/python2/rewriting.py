"""Rewrites a tree so that its operators and methods go through `runtime`, which gives them their old meanings."""

import ast
from collections.abc import Container
from typing import Any

from caffe_lite.compat.python2.methods import METHOD_NAMES

RUNTIME = "__python2__"  # among the builtins of rewritten code
_OWNER, _KEY = "__python2_owner__", "__python2_key__"


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_from_runtime(function), list(arguments), [])


def _from_runtime(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name(RUNTIME, ast.Load()), name, ast.Load())


def _kept_as(name: str, value: ast.expr) -> tuple[ast.expr, ast.expr]:
    """An expression that keeps its value, and one that gives the value again."""
    return ast.NamedExpr(ast.Name(name, ast.Store()), value), ast.Name(name, ast.Load())


def _is_literal(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


class OldMethods(ast.NodeTransformer):
    """Only the calls of these methods are rewritten."""

    def __init__(self, names: Container[str]) -> None:
        self.names = names

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        return new if new is node else ast.copy_location(new, node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        function = node.func
        if isinstance(function, ast.Attribute) and function.attr in METHOD_NAMES and function.attr in self.names:
            node.func = _call("method", function.value, ast.Constant(function.attr))
        return node


class Python2(OldMethods):
    def __init__(self, future_features: Container[str], print_is_statement: bool) -> None:
        super().__init__(METHOD_NAMES)
        self.floors = "division" not in future_features
        self.print_is_statement = print_is_statement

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
        return _call("divide", node.left, node.right) if self.floors and isinstance(node.op, ast.Div) else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not (self.floors and isinstance(node.op, ast.Div)):
            return node
        target = node.target
        read: ast.expr
        if isinstance(target, ast.Name):
            read = ast.Name(target.id, ast.Load())
        else:  # the parts of the target are evaluated once
            owner, target.value = _kept_as(_OWNER, target.value)
            if isinstance(target, ast.Attribute):
                read = ast.Attribute(owner, target.attr, ast.Load())
            else:
                key, target.slice = _kept_as(_KEY, target.slice)
                read = ast.Subscript(owner, key, ast.Load())
        return ast.Assign([target], _call("divide_in_place", read, node.value))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        may_be_fractional = not _is_literal(node.slice)
        self.generic_visit(node)
        if may_be_fractional and not isinstance(node.ctx, ast.Del):
            node.value = _call("indexable", node.value)
        return node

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
