"""`for` and `while` statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

import adcc
from adcc.frontend import expressions, generators, iteration, statements
from adcc.frontend.liveness import assigned_in, breaks, grows_list, leaves_early, live_in_loops, yields
from adcc.frontend.merging import branch, loop
from adcc.frontend.scopes import Loop
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import Generator, Number, Static, Stream, Val
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Value, integer


def run_for(t: Tracer, node: ast.For) -> None:
    with t.at(node.iter):
        source = iteration.start(t, expressions.evaluate(t, node.iter))
    statements.set_flag(t, node, FALSE)
    if isinstance(source, Generator):
        _drain(t, node, source)
    else:
        # While a short loop that fills a list is unrolled, the list has a fixed length and may mix types.
        short = iteration.is_short(t, source) and grows_list(node)
        iteration.rolled_or_not(t, source, lambda: _roll(t, node, source), lambda n: _unroll(t, node, source, n), short)
    _finish(t, node)


def _drain(t: Tracer, node: ast.For, source: Generator) -> None:
    before = {cell: t.state.get(cell) for cell in _dead_cells(t, node)}

    def take(item: Val) -> Value:
        _iterate(t, node, lambda: item)
        for cell, value in before.items():  # or the generator's loops would carry them
            t.state.update({cell: value}) if value else t.state.pop(cell, None)
        return _goes_on(t, node)

    generators.drain(t, source, take, may_stop=_leaves_early(t, node))


def _leaves_early(t: Tracer, node: Loop) -> bool:
    return leaves_early(node) or bool(t.frame.consumer and t.frame.consumer.may_stop and yields(node))


def _roll(t: Tracer, node: ast.For, stream: Stream) -> None:
    b = t.b
    if not _leaves_early(t, node):
        return _loop(t, node, "for", stream.length, lambda index: _take(t, node, stream, index))

    def step(index: Value) -> Value:
        _take(t, node, stream, index)
        return b.op("and", _goes_on(t, node), b.op("lt", b.op("add", index, ONE), stream.length))

    _loop(t, node, "while", b.op("lt", ZERO, stream.length), step)


def _take(t: Tracer, node: ast.For, stream: Stream, index: Value) -> None:
    _iterate(t, node, lambda: stream.item(index))
    iteration.require_same_lengths(t, stream, _goes_on(t, node))


def _unroll(t: Tracer, node: ast.For, stream: Stream, count: int) -> None:
    def step(index: Value) -> None:
        branch(t, _goes_on(t, node), lambda: _take(t, node, stream, index))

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
    if isinstance(node.test, ast.Constant) and first is TRUE and not breaks(node.body) and _leaves_early(t, node):
        statements.set_flag(t, statements.RETURNED, TRUE)
    _finish(t, node)


def _loop(t: Tracer, node: Loop, kind: str, control: Value, step: Callable[[Value], Value | None]) -> None:
    dead = set(_dead_cells(t, node))
    assigned = [Cell(t.frame, name) for name in assigned_in(node)]
    span = t.b.span
    t.b.span = replace(span, parallel=_is_over_prange(t, node))
    try:
        loop(t, kind, control, step, assigned, lambda cell: cell not in dead)
    finally:
        t.b.span = span


def _is_over_prange(t: Tracer, node: Loop) -> bool:
    """It looks only at names that can be evaluated a second time without effect."""
    match node:
        case ast.For(iter=ast.Call(func=ast.Name() | ast.Attribute(value=ast.Name(), attr="prange") as name)):
            function = expressions.evaluate(t, name)
            return isinstance(function, Static) and function.value is adcc.prange
    return False


def _dead_cells(t: Tracer, node: Loop) -> list[Cell]:
    """The variables that are not read after an iteration."""
    scope = t.frame.scope
    assert scope is not None
    return [Cell(t.frame, name) for name in sorted(scope.locals - live_in_loops(scope)[node])]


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
