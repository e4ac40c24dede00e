"""Questions about control flow that the syntax answers."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from adcc.frontend.scopes import Loop, Scope, bound_names, own_nodes

Names = frozenset[str]


@functools.cache
def live_in_loops(scope: Scope) -> dict[Loop, Names]:
    """For each loop, the variables whose values may be read after an iteration ends."""
    found: dict[Loop, Names] = {}

    def block(statements: Sequence[ast.stmt], live: Names, jumps: Names) -> Names:
        for statement in reversed(statements):
            live = before(statement, live, jumps)
        return live

    @functools.cache
    def exposed(loop: Loop) -> Names:
        """What an iteration may read before it assigns it."""
        body = block(loop.body, Names(), Names())
        return body if isinstance(loop, ast.While) else body - set(bound_names(loop.target)) | _read(loop.target)

    def before(node: ast.stmt, live: Names, jumps: Names) -> Names:
        if isinstance(node, ast.If):
            return _read(node.test) | block(node.body, live, jumps) | block(node.orelse, live, jumps)
        if isinstance(node, ast.For | ast.While):
            test = _read(node.test) if isinstance(node, ast.While) else Names()
            head = live | block(node.orelse, live, jumps) | test | exposed(node)
            block(node.body, head, head)  # gives inner loops their final answer
            found[node] = head | scope.captured
            return head if isinstance(node, ast.While) else head | _read(node.iter)
        if isinstance(node, ast.Try):
            return live.union(*(block(part, live, jumps) for part in _blocks(node)))
        if isinstance(node, ast.Break | ast.Continue):
            return jumps
        if isinstance(node, ast.Return | ast.Raise):
            return _read(node)
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            live -= {name for target in targets for name in bound_names(target)}
        return live | _read(node)

    block(scope.body, Names(), Names())
    return found


@functools.cache
def _read(node: ast.AST) -> Names:
    names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)}
    return frozenset(names | (set(bound_names(node)) if isinstance(node, ast.AugAssign) else set()))


@functools.cache
def assigned_in(loop: Loop) -> tuple[str, ...]:
    return tuple(dict.fromkeys(bound_names(loop)))


def always_jumps(statements: Sequence[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return always_jumps(last.body) and always_jumps(last.orelse)
    return isinstance(last, ast.Break | ast.Continue | ast.Return)


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """Those whose jumps belong to the loop around `node`."""
    if isinstance(node, ast.Try):
        return [node.body, *(handler.body for handler in node.handlers), node.orelse, node.finalbody]
    if isinstance(node, ast.If):
        return [node.body, node.orelse]
    return [node.orelse] if isinstance(node, ast.For | ast.While) else []


def breaks(statements: Sequence[ast.stmt], jumps: tuple[type, ...] = (ast.Break,)) -> bool:
    """Whether a loop with this body has a `break` of its own."""
    return any(isinstance(node, jumps) or any(breaks(part, jumps) for part in _blocks(node)) for node in statements)


@functools.cache
def leaves_early(loop: Loop) -> bool:
    return breaks(loop.body) or any(isinstance(n, ast.Return) for node in loop.body for n in own_nodes(node))


@functools.cache
def yields(loop: Loop) -> bool:
    return any(isinstance(inner, ast.Yield) for node in loop.body for inner in own_nodes(node))


@functools.cache
def grows_list(loop: Loop) -> bool:
    """A guess."""
    names = {inner.attr for node in loop.body for inner in own_nodes(node) if isinstance(inner, ast.Attribute)}
    return yields(loop) or not names.isdisjoint(("append", "extend", "insert"))
