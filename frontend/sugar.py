"""Syntax that is short for other syntax."""

from __future__ import annotations

import ast
import copy
import functools
from typing import Any, TypeAlias, TypeVar

_N = TypeVar("_N", bound=ast.AST)
Comprehension: TypeAlias = ast.ListComp | ast.GeneratorExp | ast.DictComp
LIST_ITERATOR: Any = type(iter([]))
LIST_REVERSE_ITERATOR: Any = type(reversed([]))
_RESIZING = ("append", "extend", "insert", "pop", "remove", "clear")


def _like(new: _N, original: ast.AST) -> _N:
    return ast.fix_missing_locations(ast.copy_location(new, original))


@functools.cache
def item_of(node: Comprehension) -> ast.expr:
    return _like(ast.Tuple([node.key, node.value], ast.Load()), node) if isinstance(node, ast.DictComp) else node.elt


def as_loops(node: Comprehension, source: str) -> ast.stmt:
    """The loops that yield a comprehension's items. The first runs over the variable `source`."""
    item = item_of(node)
    body: ast.stmt = _like(ast.Expr(ast.Yield(item)), item)
    for generator in reversed(node.generators):
        for test in reversed(generator.ifs):
            body = _like(ast.If(test, [body], []), test)
        first = generator is node.generators[0]
        iterable = _like(ast.Name(source, ast.Load()), generator.iter) if first else generator.iter
        body = _like(ast.For(generator.target, iterable, [body], [], None), node)
    return body


def _resized(body: list[ast.stmt]) -> set[str]:
    """The source of each expression whose length these statements visibly change, if it is a list."""
    found = []
    for node in (inner for statement in body for inner in ast.walk(statement)):
        if isinstance(node, ast.Attribute | ast.Subscript) and (
            isinstance(node.ctx, ast.Del) or getattr(node, "attr", None) in _RESIZING
        ):
            found.append(node.value)
        elif isinstance(node, ast.AugAssign):
            found.append(node.target)
    return set(map(ast.unparse, found))


def _following(iterable: ast.expr, resized: set[str]) -> ast.expr:
    if ast.unparse(iterable) in resized:
        return _like(ast.Call(ast.Constant(LIST_ITERATOR), [iterable], []), iterable)
    match iterable:
        case ast.Call(ast.Name("enumerate" | "zip")):
            iterable.args = [_following(argument, resized) for argument in iterable.args]
        case ast.Call(ast.Name("reversed") as function, [items], []) if ast.unparse(items) in resized:
            return _like(ast.Call(ast.Constant(LIST_REVERSE_ITERATOR), [function, items], []), iterable)
    return iterable


def _case(case: ast.match_case, subject: str, otherwise: list[ast.stmt]) -> ast.stmt:
    """The pattern binds names of its own, since one that fails part of the way must change no variable."""
    pattern, captured = copy.deepcopy(case.pattern), {}
    for part in ast.walk(pattern):
        if isinstance(part, ast.MatchAs | ast.MatchStar) and (name := part.name):
            part.name = f"{name} (line {pattern.lineno})"
            captured[name] = ast.Name(part.name, ast.Load())
    test: ast.expr = Matches(ast.Name(subject, ast.Load()), pattern)
    if case.guard:
        bindings: list[ast.expr] = [ast.NamedExpr(ast.Name(name, ast.Store()), own) for name, own in captured.items()]
        test = ast.BoolOp(ast.And(), [test, ast.Tuple([*bindings, ast.Constant(None)], ast.Load()), case.guard])
        rebound = {part.target.id for part in ast.walk(case.guard) if isinstance(part, ast.NamedExpr)}
        captured = {name: own for name, own in captured.items() if name not in rebound}
    # After a guard they are bound again, as they were joined with their old values where the pattern fails.
    assignments = [ast.Assign([ast.Name(name, ast.Store())], own) for name, own in captured.items()]
    return _like(ast.If(test, [*assignments, *case.body], otherwise), pattern)


class _Desugarer(ast.NodeTransformer):
    def visit_For(self, node: ast.For) -> ast.AST:
        """A loop that resizes its own list cannot be counted."""
        node.iter = _following(node.iter, _resized(node.body))
        return self.generic_visit(node)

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
            chain = [_case(case, name, chain)]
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


def is_with(node: ast.If) -> bool:
    """Whether it stands for a `with` block."""
    return bool(node.body) and isinstance(getattr(node.body[0], "value", None), Enters)


def desugared(statement: ast.stmt) -> ast.stmt:
    result: ast.stmt = _Desugarer().visit(statement)
    return result
