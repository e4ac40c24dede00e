"""Syntax that is short for other syntax."""

from __future__ import annotations

import ast
from typing import Any, TypeVar

_N = TypeVar("_N", bound=ast.AST)


def _like(new: _N, original: ast.AST) -> _N:
    return ast.fix_missing_locations(ast.copy_location(new, original))


def as_loops(node: ast.ListComp | ast.GeneratorExp | ast.DictComp, source: str) -> ast.stmt:
    """The loops that yield a comprehension's items. The first runs over the variable `source`."""
    item = _like(ast.Tuple([node.key, node.value], ast.Load()), node) if isinstance(node, ast.DictComp) else node.elt
    body: ast.stmt = _like(ast.Expr(ast.Yield(item)), item)
    for generator in reversed(node.generators):
        for test in reversed(generator.ifs):
            body = _like(ast.If(test, [body], []), test)
        first = generator is node.generators[0]
        iterable = _like(ast.Name(source, ast.Load()), generator.iter) if first else generator.iter
        body = _like(ast.For(generator.target, iterable, [body], [], None), node)
    return body


class _Desugarer(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if not isinstance(node.value, ast.YieldFrom):
            return node
        passing = ast.Expr(ast.Yield(ast.Name("<item>", ast.Load())))
        return _like(ast.For(ast.Name("<item>", ast.Store()), node.value.value, [passing], [], None), node)

    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        entries: list[ast.stmt] = []
        for item in node.items:
            entered = _like(Enters(item.context_expr), item.context_expr)
            entries.append(ast.Assign([item.optional_vars], entered) if item.optional_vars else ast.Expr(entered))
        return _like(ast.If(ast.Constant(True), [*entries, *node.body], []), node)

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        """A chain of `if`, so that jumps and liveness need to know of no other branch."""
        self.generic_visit(node)
        name = f"<subject {node.lineno}>"
        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            test: ast.expr = _like(Matches(ast.Name(name, ast.Load()), case.pattern), case.pattern)
            test = _like(ast.BoolOp(ast.And(), [test, case.guard]), case.guard) if case.guard else test
            chain = [_like(ast.If(test, case.body, chain), case.pattern)]
        subject = ast.Assign([ast.Name(name, ast.Store())], node.subject)
        return _like(ast.If(ast.Constant(True), [subject, *chain], []), node)


class Matches(ast.expr):
    """Whether a subject matches a pattern, whose names it binds."""

    _fields = ("subject", "pattern")
    subject: ast.expr
    pattern: ast.pattern

    def __init__(self, *fields: Any) -> None:
        super().__init__(*fields)


class Enters(ast.expr):
    """Starts a `with` block whose manager has no effect on compiled code."""

    _fields = ("manager",)
    manager: ast.expr

    def __init__(self, *fields: Any) -> None:
        super().__init__(*fields)


def desugared(statement: ast.stmt) -> ast.stmt:
    result: ast.stmt = _Desugarer().visit(statement)
    return result
