"""`for` and `while` statements."""

from __future__ import annotations

import ast
from collections.abc import Callable

from adcc.frontend import expressions, iteration, statements
from adcc.frontend.liveness import breaks, leaves_early, live_in_loops
from adcc.frontend.merging import branch, loop
from adcc.frontend.scopes import Loop, bound_names
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import Number, Stream, Val
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Value, integer
from adcc.ir.source import CompileError

_MAX_UNROLLED = 64


def run_for(t: Tracer, node: ast.For) -> None:
    with t.at(node.iter):
        stream = iteration.consume(t, expressions.evaluate(t, node.iter))
    statements.set_flag(t, node, FALSE)
    count = stream.length.value if isinstance(stream.length, Const) else None
    if count is not None and (stream.unrolled or count < 2):
        _unroll(t, node, stream, count)
    else:
        before = dict(t.state)
        try:
            _roll(t, node, stream)
        except CompileError:
            if count is None or count > _MAX_UNROLLED:
                raise
            t.state = before  # the body may need its index at build time, as an axis, say
            _unroll(t, node, stream, count)
    _finish(t, node)


def _roll(t: Tracer, node: ast.For, stream: Stream) -> None:
    b = t.b
    if not leaves_early(node):
        return _loop(t, node, "for", stream.length, lambda index: _iterate(t, node, lambda: stream.item(index)))

    def step(index: Value) -> Value:
        _iterate(t, node, lambda: stream.item(index))
        return b.op("and", _goes_on(t, node), b.op("lt", b.op("add", index, ONE), stream.length))

    _loop(t, node, "while", b.op("lt", ZERO, stream.length), step)


def _unroll(t: Tracer, node: ast.For, stream: Stream, count: int) -> None:
    def step(index: Value) -> None:
        branch(t, _goes_on(t, node), lambda: _iterate(t, node, lambda: stream.item(index)))

    for index in range(count):
        step(integer(index))


def run_while(t: Tracer, node: ast.While) -> None:
    def test() -> Val:
        return Number(expressions.condition(t, node.test))

    def step(_: Value) -> Value:
        _iterate(t, node)
        return t.number(branch(t, _goes_on(t, node), test, lambda: Number(FALSE))).ir

    statements.set_flag(t, node, FALSE)
    first = t.number(test()).ir
    if first is not FALSE:
        _loop(t, node, "while", first, step)
    if isinstance(node.test, ast.Constant) and first is TRUE and not breaks(node.body) and leaves_early(node):
        statements.set_flag(t, statements.RETURNED, TRUE)
    _finish(t, node)


def _loop(t: Tracer, node: Loop, kind: str, control: Value, step: Callable[[Value], Value | None]) -> None:
    frame, scope = t.frame, t.frame.scope
    assert scope is not None
    dead = scope.locals - live_in_loops(scope)[node]
    assigned = [Cell(frame, name) for name in dict.fromkeys(bound_names(node))]
    loop(t, kind, control, step, assigned, lambda cell: cell.frame is not frame or cell.key not in dead)


def _iterate(t: Tracer, node: Loop, item: Callable[[], Val] | None = None) -> None:
    for key in (node, statements.RETURNED):
        statements.set_flag(t, key, FALSE)
    t.frame.loops.append(node)
    try:
        if item and isinstance(node, ast.For):
            statements.assign(t, node.target, item())
        statements.run(t, node.body)
    finally:
        t.frame.loops.pop()
    statements.set_flag(t, statements.SKIPPING, FALSE)


def _goes_on(t: Tracer, node: Loop) -> Value:
    return t.b.op("not", t.b.op("or", statements.flag(t, node), statements.flag(t, statements.RETURNED)))


def _finish(t: Tracer, node: Loop) -> None:
    completed = _goes_on(t, node)
    statements.set_flag(t, node, FALSE)
    statements.set_flag(t, statements.SKIPPING, statements.flag(t, statements.RETURNED))
    if node.orelse:
        branch(t, completed, lambda: statements.run(t, node.orelse))
    del t.state[Cell(t.frame, node)]
